import { useState } from "preact/hooks";
import { call, runPath } from "../api.ts";
import type { Run } from "../shapes.ts";

/** A proxy cannot see that a new chat has begun, so the user says so. */
export function Reset({ run }: { run: Run }) {
  const [error, setError] = useState<string>();
  if (run.client !== "proxy" || !run.live) return null;
  const reset = () =>
    call(`${runPath(run.id)}/reset`, "POST").catch((failure: Error) => setError(failure.message));
  return (
    <>
      {error && <span class="notice critical" role="alert">{error}</span>}
      <button type="button" title="End this run. The next call begins a new one." onClick={reset}>
        Reset
      </button>
    </>
  );
}
