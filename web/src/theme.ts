import { useEffect, useState } from "preact/hooks";

const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

function apply() {
  root.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
  dispatchEvent(new Event("theme"));
}
apply();
system.addEventListener("change", apply);

/** Switching back to the system's theme follows the system again. */
export function toggleTheme() {
  const isDark = root.dataset.theme !== "dark";
  if (isDark === system.matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", isDark ? "dark" : "light");
  apply();
}

export function useTheme(): string | undefined {
  const [theme, setTheme] = useState(root.dataset.theme);
  useEffect(() => {
    const update = () => setTheme(root.dataset.theme);
    addEventListener("theme", update);
    return () => removeEventListener("theme", update);
  }, []);
  return theme;
}

/** A colour of the style sheet, for a canvas. */
export const colour = (name: string) => getComputedStyle(root).getPropertyValue(`--${name}`).trim();
