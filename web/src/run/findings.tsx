import { useState } from "preact/hooks";
import { Card, Quiet, Tokens } from "../parts/basics.tsx";
import type { Read } from "../parts/reader.tsx";
import type { Compaction, Detail } from "../shapes.ts";
import { moment, plural, whole, withinProject } from "../words.ts";

const LOSSES_SHOWN = 5;
const LOSSES = { prompt: "Your prompts", error: "Errors", file: "Files", command: "Commands" };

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
    <Card title="Advice" note="What wasted room, and what to do about it">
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

export function Compactions({ detail, read }: Props) {
  const all = detail.compactions;
  if (!all.length) return null;
  return (
    <Card title="What each compaction lost" note="Whatever its summary no longer mentions">
      {all.map((compaction, index) => (
        <Losses
          key={index}
          {...{ compaction, read }}
          project={detail.run.project}
          number={index + 1}
          isLatest={index === all.length - 1}
        />
      ))}
    </Card>
  );
}

function Losses({ compaction, number, isLatest, project, read }: {
  compaction: Compaction;
  number: number;
  isLatest: boolean;
  project: string | null;
  read: Read;
}) {
  const [isOpen, setOpen] = useState(isLatest), [showsAll, setShowsAll] = useState(false);
  const { lost, tokens_after: after, summary_handle: summary } = compaction;
  const groups = Object.entries(LOSSES)
    .map(([kind, name]) => ({ name, losses: lost.filter((loss) => loss.kind === kind) }))
    .filter(({ losses }) => losses.length);
  return (
    <details class="losses" open={isOpen} onToggle={(to) => setOpen(to.currentTarget.open)}>
      <summary>
        <b>Compaction {number}</b>
        <span>
          <Tokens count={compaction.tokens_before} measured /> →{" "}
          {after === null ? "not yet measured" : <Tokens count={after} measured />}
        </span>
        <span class="muted">
          {[compaction.trigger, moment(compaction.at)].filter(Boolean).join(" · ")}
          {` · after request ${whole(compaction.after_requests)}`}
          {!compaction.note && ` · ${plural(lost.length, "thing")} lost`}
        </span>
      </summary>
      {isOpen && (
        <>
          {!lost.length && <p class="muted">{compaction.note ?? "The summary mentions it all."}</p>}
          <div class="groups">
            {groups.map(({ name, losses }) => (
              <div key={name}>
                <h3>{name} · {losses.length}</h3>
                {losses.slice(0, showsAll ? undefined : LOSSES_SHOWN).map((loss, index) => (
                  <button
                    key={index}
                    type="button"
                    class="plain cut"
                    onClick={() => read(loss.text, { "The original": loss.handle })}
                  >
                    {withinProject(loss.text, project)}
                  </button>
                ))}
              </div>
            ))}
          </div>
          <div class="actions">
            {!showsAll && groups.some(({ losses }) => losses.length > LOSSES_SHOWN) && (
              <button
                type="button"
                onClick={() => setShowsAll(true)}
              >
                Show all {lost.length}
              </button>
            )}
            {summary && !compaction.encrypted && (
              <button
                type="button"
                onClick={() => read(`Compaction ${number}`, { Summary: summary })}
              >
                Read the summary
              </button>
            )}
          </div>
        </>
      )}
    </details>
  );
}
