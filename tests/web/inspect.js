// Run in a page by test_every_page.py. Each function returns what is wrong, in words.
const LEAST_READABLE_PX = 48;

const describe = (element) =>
  `<${element.localName} class="${element.getAttribute("class") ?? ""}"> ` +
  (element.ariaLabel ?? element.textContent).slice(0, 50);

const hasOwnText = (element) =>
  [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());

const CONTROLS = "a[href], button, input, select, textarea, summary, [tabindex='0']";
const shown = (selector) =>
  [...(document.querySelector("dialog[open]") ?? document.body).querySelectorAll(selector)]
    .filter((element) => element.checkVisibility());

function* selfAndAncestors(element) {
  for (let each = element; each !== document.body; each = each.parentElement) yield each;
}

/** Text or a control that is off the window or its card, spills out, or is cut to nothing. */
function layoutFaults() {
  const root = document.documentElement, faults = [];
  if (root.scrollWidth > root.clientWidth) faults.push("the page scrolls sideways");
  for (const element of shown("*").filter((each) => hasOwnText(each) || each.matches(CONTROLS))) {
    const styles = [...selfAndAncestors(element)].map((each) => getComputedStyle(each));
    if (styles.some((style) => style.clipPath !== "none")) continue; // for screen readers alone
    const box = element.getBoundingClientRect(), isCut = element.scrollWidth > element.clientWidth + 1;
    const frame = (element.closest(".card") ?? root).getBoundingClientRect();
    const isHeldBack = styles.slice(1).some((style) =>
      style.textOverflow === "ellipsis" || style.overflowX === "auto" && style.overflowY === "hidden"
    );
    if (!isHeldBack && (box.left < frame.left - 1 || box.right > frame.right + 1)) {
      faults.push(`lies outside: ${describe(element)}`);
    } else if (isCut && styles[0].display !== "inline" && hasOwnText(element)) {
      if (styles[0].overflowX === "visible") faults.push(`spills: ${describe(element)}`);
      else if (box.width < LEAST_READABLE_PX) faults.push(`is cut short: ${describe(element)}`);
    }
  }
  return faults;
}

const newTour = () => ({ reached: new Set(), faults: [] });
let tour = newTour();

/** Judges where the Tab key has put the focus. True once the tour has come round. */
function noteFocus() {
  const element = document.activeElement;
  if (element === document.body) return false; // on its way through the browser's own controls
  if (tour.reached.has(element)) return element.type !== "date"; // which has several stops
  tour.reached.add(element);
  if (getComputedStyle(element).outlineStyle === "none") {
    tour.faults.push(`shows no focus: ${describe(element)}`);
  }
  const box = element.getClientRects()[0];
  const top = Math.max(box.top, 0), bottom = Math.min(box.bottom, innerHeight);
  const left = Math.max(box.left, 0), right = Math.min(box.right, innerWidth);
  const uppermost = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
  if (!uppermost || !(element.contains(uppermost) || uppermost.contains(element))) {
    tour.faults.push(`has the focus out of sight: ${describe(element)}`);
  }
  return false;
}

/** After the tour: what a mouse can press must have been reached, itself or through its list. */
function keyboardFaults() {
  const looksPressable = (element) => getComputedStyle(element).cursor === "pointer";
  const missed = shown("*")
    .filter((element) => element.matches(CONTROLS) || looksPressable(element))
    .filter((element) => !element.closest(":disabled, .chart"))
    .filter((element) => ![...selfAndAncestors(element)].some((each) => tour.reached.has(each)));
  const faults = [...tour.faults, ...missed.map((each) => `is never reached: ${describe(each)}`)];
  tour = newTour();
  return faults;
}

async function axeFaults(options) {
  const { violations } = await axe.run({ ...options, resultTypes: ["violations"] });
  return violations.flatMap(({ id, nodes }) =>
    nodes.slice(0, 3).map((node) => `${id}: ${node.html.slice(0, 120)} ${node.failureSummary}`)
  );
}

Object.assign(globalThis, { layoutFaults, noteFocus, keyboardFaults, axeFaults });
