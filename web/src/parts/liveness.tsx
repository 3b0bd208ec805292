import { useLive } from "../live.ts";
import type { Run } from "../shapes.ts";
import { isWaiting } from "../words.ts";

/** Says that a run is live only while the server can vouch for it. */
export function LiveBadge({ run }: { run: Run }) {
  const { link } = useLive();
  if (!run.live) return null;
  if (link !== "live") return <span class="badge">Not updating</span>;
  return (
    <span class="badge accent">
      <i class="dot" />
      {isWaiting(run) ? "Waiting for you" : "Live"}
    </span>
  );
}
