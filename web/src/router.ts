/** Every view is an address: pages keep their filters, order and open item in its query. */
import { useEffect, useRef, useState } from "preact/hooks";
import { type Query, withQuery } from "./api.ts";
import { rememberScroll, restoreScroll, stopRestoring } from "./scroll.ts";

/** How long typing or dragging rests before the address follows. */
const SETTLE_MS = 200;

interface Visit {
  /** Names this entry of the browser's history. Its scroll position is kept under it. */
  key: string;
  /** `openQuery` made it, so Back closes what it opened. */
  isOpened?: boolean;
}

const newKey = () => Math.random().toString(36).slice(2);

function visit(): Visit {
  if (!history.state?.key) history.replaceState({ key: newKey() }, "");
  return history.state;
}

const announce = () => dispatchEvent(new Event("address"));

function push(address: string, isOpened = false) {
  stopRestoring();
  rememberScroll(visit().key);
  history.pushState({ key: newKey(), isOpened }, "", address);
  rememberScroll(visit().key);
}

export function go(address: string, replace = false) {
  const target = new URL(address, location.href);
  const isNewPage = target.pathname !== location.pathname;
  if (replace || target.href === location.href) history.replaceState(visit(), "", address);
  else push(address);
  announce();
  if (isNewPage) {
    scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
  }
}

/** The present address with these changes, for a link. An empty value removes a name. */
export function addressWith(changes: Query): string {
  const query = new URLSearchParams(location.search);
  const present = Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
  return withQuery(location.pathname, { ...present, ...changes });
}

/** For a filter or an order: Back does not step through these. */
export const setQuery = (changes: Query) => go(addressWith(changes), true);

/** For what Back should close again, such as an item in a panel. */
export function openQuery(changes: Query) {
  push(addressWith(changes), true);
  announce();
}

/** Undoes `openQuery`, also where the view was reached by a link. */
export function closeQuery(...names: string[]) {
  if (!names.some((name) => new URLSearchParams(location.search).has(name))) return;
  if (visit().isOpened) history.back();
  else setQuery(Object.fromEntries(names.map((name) => [name, null])));
}

export function useAddress(): URL {
  const [, setAddress] = useState(location.href);
  useEffect(() => {
    const update = () => setAddress(location.href);
    update();
    addEventListener("address", update);
    return () => removeEventListener("address", update);
  }, []);
  return new URL(location.href);
}

/** As `useState`, but kept in the address. `alongside` changes with it, such as `{ page: null }`. */
export function useParam(name: string, fallback = "", alongside: Query = {}) {
  const value = useAddress().searchParams.get(name) || fallback;
  const set = (to: string) => setQuery({ ...alongside, [name]: to === fallback ? null : to });
  return [value, set] as const;
}

/** `useParam` for a text box or a slider: the value follows at once, the address once it rests. */
export function useDraftParam(name: string, alongside: Query = {}) {
  const [settled, settle] = useParam(name, "", alongside);
  const [draft, setDraft] = useState<string>();
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  const set = (to: string) => {
    const { key } = visit();
    setDraft(to);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => {
      if (visit().key === key) settle(to);
      setDraft(undefined);
    }, SETTLE_MS);
  };
  return [draft ?? settled, set] as const;
}

export function useTitle(title: string) {
  useEffect(() => void (document.title = `${title} · ctxwatch`), [title]);
}

function followLink(click: MouseEvent) {
  const link = (click.target as Element).closest("a");
  const isPlain = !(click.button || click.metaKey || click.ctrlKey || click.shiftKey);
  if (!link || !isPlain || click.defaultPrevented || link.target || link.hash) return;
  if (link.origin !== location.origin) return;
  click.preventDefault();
  go(link.href);
}

export function startRouter() {
  history.scrollRestoration = "manual";
  restoreScroll(visit().key);
  addEventListener("click", followLink);
  addEventListener("scroll", () => rememberScroll(visit().key), { passive: true });
  addEventListener("popstate", () => {
    announce();
    restoreScroll(visit().key);
  });
}
