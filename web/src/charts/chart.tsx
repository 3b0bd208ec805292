import { BarChart, LineChart, ScatterChart, TreemapChart } from "echarts/charts";
import { GridComponent, MarkLineComponent, TooltipComponent } from "echarts/components";
import { type EChartsCoreOption, type EChartsType, format, init, use } from "echarts/core";
import { LabelLayout } from "echarts/features";
import { CanvasRenderer } from "echarts/renderers";
import { useEffect, useRef, useState } from "preact/hooks";
import { colour, useTheme } from "../theme.ts";

use([
  ...[BarChart, LineChart, ScatterChart, TreemapChart],
  ...[GridComponent, MarkLineComponent, TooltipComponent, LabelLayout, CanvasRenderer],
]);

const FONT = "Inter, system-ui, sans-serif";

interface Props {
  label: string;
  height: number;
  option: (width: number) => EChartsCoreOption;
  /** The dependencies of `option`. */
  inputs: unknown[];
  onItem?: (data: unknown) => void;
  /** A click on the plot, with its place on the x axis. */
  onPlace?: (x: number) => void;
}

export function Chart(props: Props) {
  const element = useRef<HTMLDivElement>(null), chart = useRef<EChartsType | null>(null);
  const latest = useRef(props), theme = useTheme(), [width, setWidth] = useState(0);
  latest.current = props;
  useEffect(() => {
    const made = chart.current = init(element.current!);
    made.on("click", (click) => latest.current.onItem?.(click.data));
    made.getZr().on("click", ({ offsetX, offsetY }) => {
      latest.current.onPlace?.(made.convertFromPixel("grid", [offsetX, offsetY])[0]);
    });
    const observer = new ResizeObserver(([{ contentRect }]) => {
      if (Math.abs(contentRect.width - made.getWidth()) < 1) return;
      made.resize();
      setWidth(made.getWidth());
    });
    observer.observe(element.current!);
    return () => (observer.disconnect(), made.dispose());
  }, []);
  useEffect(() => {
    const base = { animation: false, textStyle: { fontFamily: FONT } };
    const option = props.option(chart.current!.getWidth());
    chart.current!.setOption({ ...base, ...option }, { replaceMerge: ["series"] });
  }, [theme, width, ...props.inputs]);
  const style = { height: `${props.height}px` };
  return <div ref={element} class="chart" role="img" aria-label={props.label} style={style} />;
}

/** Of a chart's label, in pixels. */
export const textWidth = (text: string) => format.getTextRect(text, `11px ${FONT}`).width;

export function axis(write: (value: never) => string, ruled: boolean) {
  return {
    axisLine: { show: !ruled, lineStyle: { color: colour("line-strong") } },
    axisTick: { show: false },
    axisLabel: { color: colour("muted"), fontSize: 11, formatter: write, hideOverlap: true },
    splitLine: { show: ruled, lineStyle: { color: colour("line") } },
  };
}

export interface Tip {
  title: string;
  rows: [name: string, value: string, colour?: string][];
}

/** Built from text nodes: ECharts would take a string for HTML. */
export function tooltip<T>(trigger: "axis" | "item", describe: (hovered: T) => Tip | undefined) {
  const formatter = (hovered: T) => {
    const tip = describe(hovered), box = document.createElement("div");
    if (!tip) return "";
    box.className = "tip";
    box.appendChild(document.createElement("strong")).textContent = tip.title;
    for (const [name, value, shade] of tip.rows) {
      const row = box.appendChild(document.createElement("p"));
      if (shade) {
        const swatch = row.appendChild(document.createElement("i"));
        swatch.className = "swatch";
        swatch.style.background = `var(--${shade})`;
      }
      row.append(name);
      row.appendChild(document.createElement("b")).textContent = value;
    }
    return box;
  };
  return {
    trigger,
    formatter,
    confine: true,
    transitionDuration: 0,
    backgroundColor: colour("surface"),
    borderColor: colour("line-strong"),
    axisPointer: { lineStyle: { color: colour("muted"), type: "solid" } },
  };
}
