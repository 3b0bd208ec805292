/** Scroll positions, by history entry. The browser would restore them before the data is there. */

const USER_INPUT = ["wheel", "touchstart", "pointerdown", "keydown"];

const positions: Record<string, number> = JSON.parse(sessionStorage.positions ?? "{}");
let restoring: ResizeObserver | undefined;

export function rememberScroll(key: string) {
  if (!restoring) positions[key] = scrollY;
}

/** Holds the position while the page fills, until the user takes over. */
export function restoreScroll(key: string) {
  stopRestoring();
  const top = positions[key];
  if (top === undefined) return;
  restoring = new ResizeObserver(() => scrollTo(0, top));
  restoring.observe(document.body);
}

export function stopRestoring() {
  restoring?.disconnect();
  restoring = undefined;
}

/** Back or a reload has led here, so a page should not scroll to its own target. */
export const isRestoringScroll = () => restoring !== undefined;

for (const input of USER_INPUT) addEventListener(input, stopRestoring, { passive: true });
addEventListener("pagehide", () => sessionStorage.positions = JSON.stringify(positions));
