import type { ComponentChildren } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";

const ROW_PX = 32;
const SPARE_ROWS = 8;

interface Props<T> {
  label: string;
  items: T[];
  /** How many rows show at once. */
  shown: number;
  rowClass: (item: T) => string;
  draw: (item: T) => ComponentChildren;
  onOpen: (item: T) => void;
  /** The first row in sight has changed. */
  onScroll?: (first: number) => void;
}

/** A list of any length that draws only the rows in sight. Arrow keys move, and Enter opens. */
export function Rows<T>({ label, items, shown, rowClass, draw, onOpen, onScroll }: Props<T>) {
  const [first, setFirst] = useState(0);
  const [cursor, setCursor] = useState(0);
  const list = useRef<HTMLDivElement>(null), id = useId();
  const active = Math.min(cursor, items.length - 1);
  useEffect(() => onScroll?.(first), [first]);

  const onKeyDown = (press: KeyboardEvent) => {
    const all = items.length, box = list.current!;
    const step =
      { ArrowDown: 1, ArrowUp: -1, PageDown: shown, PageUp: -shown, End: all, Home: -all }[
        press.key
      ];
    if (press.key === "Enter" && items[active]) onOpen(items[active]);
    else if (step === undefined) return;
    press.preventDefault();
    const to = Math.max(0, Math.min(all - 1, active + (step ?? 0)));
    setCursor(to);
    box.scrollTop = Math.min(to * ROW_PX, Math.max(box.scrollTop, (to + 1 - shown) * ROW_PX));
  };

  const start = Math.max(0, Math.min(first, items.length - shown) - SPARE_ROWS);
  return (
    <div
      ref={list}
      class="rows"
      role="listbox"
      tabIndex={0}
      aria-label={label}
      aria-activedescendant={`${id}-${active}`}
      style={{ maxHeight: `${shown * ROW_PX}px` }}
      onScroll={(scroll) => setFirst(Math.floor(scroll.currentTarget.scrollTop / ROW_PX))}
      onKeyDown={onKeyDown}
    >
      <div style={{ height: `${items.length * ROW_PX}px`, paddingTop: `${start * ROW_PX}px` }}>
        {items.slice(start, start + shown + 2 * SPARE_ROWS).map((item, offset) => (
          <div
            key={start + offset}
            id={`${id}-${start + offset}`}
            class={`row ${rowClass(item)}`}
            role="option"
            aria-selected={start + offset === active}
            aria-posinset={start + offset + 1}
            aria-setsize={items.length}
            onClick={() => (setCursor(start + offset), onOpen(item))}
          >
            {draw(item)}
          </div>
        ))}
      </div>
    </div>
  );
}
