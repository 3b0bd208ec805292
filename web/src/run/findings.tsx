import { Card, Quiet, Tokens } from "../parts/basics.tsx";
import { openItem } from "../parts/reader.tsx";
import type { Detail } from "../shapes.ts";
import { withinProject } from "../words.ts";
import { placeIn, requestPlace } from "./places.ts";

export function Advice({ detail }: { detail: Detail }) {
  const actions = new Set(detail.advice.map((advice) => advice.action));
  const finding = (advice: Detail["advice"][0], index: number) => {
    const { handle, request } = advice, name = withinProject(advice.item, detail.run.project);
    return (
      <li key={index}>
        <Tokens count={advice.tokens} />
        <div>
          {handle
            ? (
              <button type="button" class="link cut" title={name} onClick={() => openItem(handle)}>
                {name}
              </button>
            )
            : request
            ? <a class="link" href={placeIn(detail.run.id, requestPlace(request))}>{name}</a>
            : name}
          <p class="muted small">{advice.finding}</p>
        </div>
      </li>
    );
  };
  return (
    <Card title="Advice" note="What wasted room or money, and what to do about it">
      {!actions.size && <Quiet>No outsized result, repeated read or unused tool.</Quiet>}
      <ul class="advice">
        {[...actions].map((action) => (
          <li key={action}>
            <p>{action}</p>
            <ul>{detail.advice.filter((advice) => advice.action === action).map(finding)}</ul>
          </li>
        ))}
      </ul>
    </Card>
  );
}
