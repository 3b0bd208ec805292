import { useRef, useState } from "preact/hooks";
import { call, type Loaded, runPath } from "../api.ts";
import { Card, Pending, Quiet } from "../parts/basics.tsx";
import type { NewPin, PinBoard, Run } from "../shapes.ts";

const ARRIVAL = {
  run: "The agent gets it at its next step, and after each compaction.",
  ended: "The agent gets it if the run is resumed.",
  project: "Every run on this machine gets it, new ones too, and again after each compaction.",
};

export function Pins({ run, loaded: { data: board, error }, onChange }: {
  run: Run;
  loaded: Loaded<PinBoard>;
  onChange: () => void;
}) {
  const [draft, setDraft] = useState<NewPin>({ scope: "run", text: "" });
  const [failure, setFailure] = useState<string>();
  const box = useRef<HTMLDivElement>(null);
  const change = (request: Promise<unknown>) => {
    // The button that was pressed is about to go or to be disabled, and would drop the focus.
    (box.current?.querySelector("textarea") ?? box.current)?.focus();
    request.then(() => setFailure(undefined), (error: Error) => setFailure(error.message))
      .finally(onChange);
  };
  const add = (submit: Event) => {
    submit.preventDefault();
    const clear = () => setDraft((now) => now.text === draft.text ? { ...now, text: "" } : now);
    change(call(`${runPath(run.id)}/pins`, "POST", draft).then(clear));
  };
  return (
    <Card title="Your pins" note="Standing notes that open every handoff">
      {!board ? <Pending error={error} /> : (
        <div ref={box} class="pins" tabIndex={-1}>
          {board.obstacle && <Quiet>Nothing can be pinned here: {board.obstacle}.</Quiet>}
          {board.pins.length > 0 && (
            <ul>
              {board.pins.map(({ id, scope, text }) => (
                <li key={id}>
                  <span class={`badge ${scope === "run" ? "muted" : "accent"}`}>
                    {scope === "run" ? "This run" : "Project"}
                  </span>
                  <p id={`pin-${id}`} dir="auto">{text}</p>
                  <button
                    type="button"
                    class="link"
                    aria-describedby={`pin-${id}`}
                    onClick={() => change(call(`/pins/${id}`, "DELETE"))}
                  >
                    Remove
                  </button>
                </li>
              ))}
            </ul>
          )}
          {!board.obstacle && (
            <form onSubmit={add}>
              <textarea
                aria-label="New pin"
                rows={3}
                dir="auto"
                placeholder="What the agent must not forget"
                value={draft.text}
                onInput={(input) => setDraft({ ...draft, text: input.currentTarget.value })}
              />
              <div class="actions">
                <select
                  aria-label="Pin it for"
                  value={draft.scope}
                  onChange={({ currentTarget: { value } }) =>
                    setDraft({ ...draft, scope: value as NewPin["scope"] })}
                >
                  <option value="run">This run</option>
                  {run.project && <option value="project">Every run of {run.project_name}</option>}
                </select>
                <button type="submit" class="primary" disabled={!draft.text.trim()}>Pin</button>
              </div>
              <p class="muted small">
                {ARRIVAL[!run.live && draft.scope === "run" ? "ended" : draft.scope]}
              </p>
            </form>
          )}
          {failure && <p class="notice critical" role="alert">{failure}</p>}
          {board.caution && <p class="notice warning">{board.caution}</p>}
        </div>
      )}
    </Card>
  );
}
