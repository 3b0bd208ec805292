import { useState } from "preact/hooks";
import type { PasteText } from "../shapes.ts";

/** A command or a setting, with where it goes. */
export function ToPaste({ paste }: { paste: PasteText }) {
  const [label, setLabel] = useState("Copy");
  const copy = () =>
    navigator.clipboard.writeText(paste.text)
      .then(() => setLabel("Copied"), () => setLabel("Not allowed"));
  return (
    <div class="paste">
      <span class="muted small">Paste {paste.where}</span>
      <code>{paste.text}</code>
      {navigator.clipboard && <button type="button" onClick={copy}>{label}</button>}
    </div>
  );
}
