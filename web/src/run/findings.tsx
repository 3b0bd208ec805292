import { Card, Quiet, Tokens } from "../parts/basics.tsx";
import type { Read } from "../parts/reader.tsx";
import type { Detail } from "../shapes.ts";
import { withinProject } from "../words.ts";

interface Props {
  detail: Detail;
  read: Read;
}

export function Advice({ detail, read }: Props) {
  const actions = new Set(detail.advice.map((advice) => advice.action));
  const finding = ({ item, tokens, finding, handle }: Detail["advice"][0], index: number) => {
    const name = withinProject(item, detail.run.project);
    return (
      <li key={index}>
        <Tokens count={tokens} />
        <div>
          {handle
            ? (
              <button type="button" class="link cut" onClick={() => read(name, { Result: handle })}>
                {name}
              </button>
            )
            : name}
          <p class="muted small">{finding}</p>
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
