import { useState } from "preact/hooks";
import { runPath, useApi } from "../api.ts";
import { Card, Pending, Quiet } from "../parts/basics.tsx";
import type { Handoff, PinBoard, Run } from "../shapes.ts";
import { Pins } from "./pins.tsx";

/** A note needs a read of the whole run, so above this length it is loaded only on a click. */
const MOST_REQUESTS_UNASKED = 2000;

/** The user's pins, beside the note that they open. */
export function PinsAndNote({ run, version }: { run: Run; version: string }) {
  const [edition, setEdition] = useState(0), [madeAt, setMadeAt] = useState(run.updated_at);
  const [isWanted, setWanted] = useState(run.request_count <= MOST_REQUESTS_UNASKED);
  const note = useApi<Handoff>(isWanted ? `${runPath(run.id)}/handoff` : null, edition);
  const board = useApi<PinBoard>(`${runPath(run.id)}/pins`, `${edition} ${version}`);
  const isOutOfReach = Boolean(board.data?.obstacle);
  const renew = () => (setEdition((was) => was + 1), setMadeAt(run.updated_at));
  const update = isWanted && madeAt !== run.updated_at && (
    <button type="button" class="link" title="The run has gone on since" onClick={renew}>
      Update
    </button>
  );
  return (
    <div class="halves">
      <Pins run={run} loaded={board} onChange={renew} />
      <Card
        title="Handoff note"
        note={isOutOfReach || !run.live ? "For a fresh conversation" : "If it compacted now"}
        actions={update}
      >
        {!isWanted && (
          <Quiet>
            <button type="button" onClick={() => (setWanted(true), renew())}>Make the note</button>
          </Quiet>
        )}
        {isWanted && !note.data && <Pending error={note.error} />}
        {note.data && (
          <>
            <pre
              class="handoff"
              role="region"
              aria-label="Text of the note"
              tabIndex={0}
            >{note.data.text}</pre>
            <p class="muted small">
              {isOutOfReach
                ? "No hook on this machine gives this note to the agent."
                : "It can also start a fresh conversation. Beside a summary that ctxwatch can read, the agent gets only what that lacks."}
            </p>
          </>
        )}
      </Card>
    </div>
  );
}
