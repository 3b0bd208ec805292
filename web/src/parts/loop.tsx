import { placeIn } from "../run/places.ts";
import type { Loop, Run } from "../shapes.ts";
import { withinProject } from "../words.ts";

/** What a loop repeats and how often. It leads to the loop's place in the conversation. */
export function LoopWords({ loop, run }: { loop: Loop; run: Run }) {
  return (
    <>
      {loop.tool && <code class="cut">{withinProject(loop.label, run.project) || loop.tool}</code>}
      <a class="place" href={placeIn(run.id, loop.calls.at(0)?.handle ?? "")}>{loop.summary}</a>
    </>
  );
}
