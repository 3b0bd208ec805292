import { useEffect, useState } from "preact/hooks";
import { withQuery } from "./api.ts";

export function go(address: string, replace = false) {
  const isNewPage = new URL(address, location.href).pathname !== location.pathname;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event("popstate"));
  if (isNewPage) {
    scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
  }
}

/** A page keeps its choices in its address. An empty value removes one. */
export function setQuery(changes: Record<string, string | number | null>) {
  const present = Object.fromEntries(new URLSearchParams(location.search));
  go(withQuery(location.pathname, { ...present, ...changes }), true);
}

function followLink(click: MouseEvent) {
  const link = (click.target as Element).closest("a");
  const isPlain = !(click.button || click.metaKey || click.ctrlKey || click.shiftKey);
  if (link && isPlain && !link.target && !link.hash && link.origin === location.origin) {
    click.preventDefault();
    go(link.href);
  }
}

export function useAddress(): URL {
  const [address, setAddress] = useState(location.href);
  useEffect(() => {
    addEventListener("popstate", () => setAddress(location.href));
    addEventListener("click", followLink);
  }, []);
  return new URL(address);
}

export function useTitle(title: string) {
  useEffect(() => void (document.title = `${title} · ctxwatch`), [title]);
}
