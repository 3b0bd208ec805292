/** When the control that has the focus is removed, what was around it gets the focus. */

const SURROUNDINGS = "[tabindex], .card, .heading";

export function keepFocusInPlace() {
  // The focused element, then its ancestors.
  let path: HTMLElement[] = [];
  addEventListener("focusin", (event) => {
    path = event.composedPath().filter((each) => each instanceof HTMLElement);
  });
  new MutationObserver(() => {
    if (path[0]?.isConnected !== false || document.activeElement !== document.body) return;
    const heir = path.find((each) => each.isConnected && each.matches(SURROUNDINGS));
    path = [];
    if (heir && !heir.hasAttribute("tabindex")) heir.tabIndex = -1;
    heir?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
