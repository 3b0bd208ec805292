import type { Overview, Run } from "../shapes.ts";

/** Says why another member's run has no words, so that its page does not look broken. */
export function Withheld({ run }: { run: Run }) {
  if (!run.text_withheld) return null;
  return (
    <p class="notice withheld">
      <span class="words">
        <b>Numbers only.</b> The text, titles and pins of this run are withheld: {run.user}{" "}
        has not opened this project's text to the team.
      </span>
    </p>
  );
}

/** For a member's search through everyone's runs. */
export function SearchReach({ overview: { account } }: { overview: Overview }) {
  if (!account || account.admin) return null;
  return <p class="muted small">Others' text is searched only where they have opened it.</p>;
}
