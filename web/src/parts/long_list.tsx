import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

/** Rows are drawn this far beyond the edges, so that fast scrolling shows no gap. */
const SPARE_PX = 400;
/** A row that was asked for comes to rest this far down, below what led up to it. */
const LEAD_SHARE = 0.25;

export interface Goal {
  key: string;
  /** "nearest" scrolls no further than is needed. */
  align: "top" | "lead" | "nearest";
}

interface Props<T> {
  label: string;
  items: T[];
  /** A row's height until it has been drawn. */
  guess: (item: T) => number;
  rowClass: (item: T) => string;
  /** Called once for each item that comes into sight. */
  draw: (item: T) => ComponentChildren;
  onOpen: (item: T) => void;
  /** Each new one is scrolled to. */
  goal?: Goal;
  /** The first row in sight has changed. */
  onTop?: (item: T) => void;
}

/** The row that holds a height. `offsets` has each row's top, and then the end of the last. */
function rowAt(offsets: number[], y: number): number {
  let low = 0, high = offsets.length - 2;
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (offsets[middle] <= y) low = middle;
    else high = middle - 1;
  }
  return low;
}

function Drawn<T>({ item, draw }: { item: T; draw: Props<T>["draw"] }) {
  return useMemo(() => <>{draw(item)}</>, [item]);
}

/**
 * As `Rows`, for rows of any height. They are measured as they are drawn, and the first row in sight
 * keeps its place meanwhile. A list that is scrolled to its end follows new rows.
 */
export function LongList<T extends { key: string }>(props: Props<T>) {
  const { items, goal } = props, id = useId();
  const box = useRef<HTMLDivElement>(null), drawn = useRef<HTMLDivElement>(null);
  const [cursor, setCursor] = useState<string>(), [, redraw] = useState({});
  const [measured, setMeasured] = useState({ heights: new Map<string, number>() });
  const places = useMemo(() => new Map(items.map((item, at) => [item.key, at])), [items]);
  const offsets = useMemo(() => {
    const tops = [0];
    for (const item of items) {
      tops.push(tops.at(-1)! + (measured.heights.get(item.key) ?? props.guess(item)));
    }
    return tops;
  }, [items, measured]);
  // `anchor` is the first row in sight, and `anchorTop` where it was when last seen.
  const view =
    useRef({ anchor: "", anchorTop: 0, isAtEnd: false, goal: undefined as Goal | undefined })
      .current;
  useMemo(() => void (view.goal = goal), [goal]);

  const height = box.current?.clientHeight || innerHeight, end = offsets.at(-1)!;
  const wanted = wantedScroll();
  const first = rowAt(offsets, wanted - SPARE_PX);
  const last = rowAt(offsets, wanted + height + SPARE_PX);

  function wantedScroll(): number {
    const now = box.current?.scrollTop ?? 0, at = places.get(view.goal?.key ?? view.anchor);
    let top = now;
    if (view.goal && at !== undefined) {
      const nearest = Math.min(offsets[at], Math.max(now, offsets[at + 1] - height));
      top = { top: offsets[at], lead: offsets[at] - LEAD_SHARE * height, nearest }[view.goal.align];
    } else if (view.isAtEnd) top = end;
    else if (at !== undefined) top += offsets[at] - view.anchorTop;
    return Math.max(0, Math.min(end - height, top));
  }

  function noteAnchor() {
    const top = box.current!.scrollTop, at = rowAt(offsets, top + 1), item = items[at];
    const hasMoved = item && item.key !== view.anchor;
    Object.assign(view, { anchor: item?.key ?? "", anchorTop: offsets[at] });
    view.isAtEnd = top > 0 && top + box.current!.clientHeight >= end - 2;
    if (hasMoved) props.onTop?.(item);
    return hasMoved;
  }

  useLayoutEffect(() => {
    const { heights } = measured, list = box.current!;
    const moved = [...drawn.current!.children].filter((row, at) => {
      const size = (row as HTMLElement).offsetHeight;
      heights.set(items[first + at].key, size);
      return size !== offsets[first + at + 1] - offsets[first + at];
    });
    if (moved.length || (list.clientHeight && list.clientHeight !== height)) {
      return setMeasured({ heights });
    }
    if (Math.abs(list.scrollTop - wanted) >= 1) list.scrollTop = wanted;
    if (view.goal && places.has(view.goal.key)) setCursor(view.goal.key);
    view.goal = undefined;
    noteAnchor();
  });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => redraw({}));
    observer.observe(box.current!);
    return () => observer.disconnect();
  }, []);

  // A cursor that was scrolled out of sight starts again from the first row in sight.
  const chosen = places.get(cursor ?? "") ?? -1, firstInSight = rowAt(offsets, wanted + 1);
  const active = chosen >= firstInSight && offsets[chosen] < wanted + height
    ? chosen
    : firstInSight;
  const onKeyDown = (press: KeyboardEvent) => {
    if (!items.length || press.altKey || press.ctrlKey || press.metaKey) return;
    const to = {
      ArrowDown: active + 1,
      ArrowUp: active - 1,
      PageDown: Math.max(active + 1, rowAt(offsets, offsets[active] + height)),
      PageUp: rowAt(offsets, offsets[active] - height),
      Home: 0,
      End: items.length,
    }[press.key];
    if (press.key === "Enter") props.onOpen(items[active]);
    else if (to === undefined) return;
    else {
      view.goal = { key: items[Math.max(0, Math.min(items.length - 1, to))].key, align: "nearest" };
      setCursor(view.goal.key);
      redraw({});
    }
    press.preventDefault();
  };

  return (
    <div
      ref={box}
      class="long-list"
      role="listbox"
      tabIndex={0}
      aria-label={props.label}
      aria-activedescendant={items.length ? `${id}-${active}` : undefined}
      onScroll={() => noteAnchor() && redraw({})}
      onKeyDown={onKeyDown}
    >
      <div ref={drawn} style={{ height: `${end}px` }}>
        {items.slice(first, last + 1).map((item, offset) => (
          <div
            key={item.key}
            id={`${id}-${first + offset}`}
            class={props.rowClass(item)}
            style={{ top: `${offsets[first + offset]}px` }}
            role="option"
            aria-selected={first + offset === active}
            aria-posinset={first + offset + 1}
            aria-setsize={items.length}
            onClick={() => {
              setCursor(item.key);
              if (getSelection()?.isCollapsed !== false) props.onOpen(item);
            }}
          >
            <Drawn item={item} draw={props.draw} />
          </div>
        ))}
      </div>
    </div>
  );
}
