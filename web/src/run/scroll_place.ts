import { useEffect, useRef, useState } from "preact/hooks";
import type { Goal } from "../parts/long_list.tsx";
import { setQuery, useAddress } from "../router.ts";

/** How long scrolling rests before the address follows. */
const SETTLE_MS = 250;

function goalOf(top: string | null, marked?: string): Goal | undefined {
  if (top) return { key: top, align: "top" };
  return marked ? { key: marked, align: "lead" } : undefined;
}

/**
 * Keeps a list's first row in sight in the address, as `top`. Without one, the list goes to the
 * `marked` row. A height in pixels would not do: rows are measured only as they are drawn.
 */
export function useScrollPlace(marked?: string) {
  const top = useAddress().searchParams.get("top");
  const [goal, setGoal] = useState(() => goalOf(top, marked));
  // What the list already shows. An address that differs came by Back or by a link.
  const shown = useRef({ top, marked }), inSight = useRef<string>(undefined);
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  useEffect(() => {
    if (top === shown.current.top && marked === shown.current.marked) return;
    shown.current = { top, marked };
    clearTimeout(timer.current);
    setGoal(goalOf(top, marked));
  }, [top, marked]);

  const saveTop = () => {
    clearTimeout(timer.current);
    shown.current.top = inSight.current ?? null;
    setQuery({ top: inSight.current });
  };
  const noteTop = (key: string) => {
    clearTimeout(timer.current);
    // Where the list first comes to rest, the address already says.
    if (inSight.current) timer.current = setTimeout(saveTop, SETTLE_MS);
    inSight.current = key;
  };
  return { goal, setGoal, noteTop, saveTop };
}
