import { useEffect, useRef } from "preact/hooks";
import { Card, Tokens } from "../parts/basics.tsx";
import { openItem } from "../parts/reader.tsx";
import { setQuery, useAddress } from "../router.ts";
import { isRestoringScroll } from "../scroll.ts";
import type { Compaction, Detail, Loss, Run } from "../shapes.ts";
import { moment, plural, whole, withinProject } from "../words.ts";
import { placeIn } from "./places.ts";

const SHOWN_OF_A_KIND = 5;
const KINDS = [
  { kind: "prompt", title: "Your words", noun: "instruction" },
  { kind: "decision", title: "Decisions", noun: "decision" },
  { kind: "finding", title: "Findings", noun: "finding" },
  { kind: "error", title: "Errors", noun: "error" },
  { kind: "file", title: "Files", noun: "file" },
  { kind: "command", title: "Commands", noun: "command" },
];

const isRoutine = (loss: Loss) => loss.kind === "file" || loss.kind === "command";

const byKind = (losses: Loss[]) =>
  KINDS.map((each) => ({ ...each, losses: losses.filter((loss) => loss.kind === each.kind) }))
    .filter(({ losses }) => losses.length);

const tally = (losses: Loss[]) =>
  byKind(losses).map(({ noun, losses }) => plural(losses.length, noun)).join(", ");

/** The latest losses, in order, preferring those that the handoff did not give back. */
function mostMissed(losses: Loss[]) {
  const ranked = losses.toSorted((a, b) => Number(!a.given_back) - Number(!b.given_back));
  const chosen = ranked.slice(-SHOWN_OF_A_KIND);
  return losses.filter((loss) => chosen.includes(loss));
}

/** Whether a part is unfolded. The address lists those that are not as they began. */
function useFold(name: string, isOpenAtFirst = false) {
  const toggled = useAddress().searchParams.getAll("toggled");
  const others = toggled.filter((each) => each !== name);
  const isOpen = isOpenAtFirst !== toggled.includes(name);
  const setOpen = (to: boolean) => {
    if (to !== isOpen) setQuery({ toggled: to === isOpenAtFirst ? others : [...others, name] });
  };
  return [isOpen, setOpen] as const;
}

export function Compactions({ detail }: { detail: Detail }) {
  const linked = Number(useAddress().searchParams.get("compaction"));
  const all = detail.compactions;
  if (!all.length) return null;
  return (
    <Card title="What each compaction lost" note="And what the handoff note gave back">
      {all.map((compaction, index) => (
        <Losses
          key={index}
          compaction={compaction}
          run={detail.run}
          isLinked={linked === index + 1}
          number={index + 1}
          isLatest={index === all.length - 1}
        />
      ))}
    </Card>
  );
}

function Losses({ compaction, number, isLatest, isLinked, run }: {
  compaction: Compaction;
  number: number;
  isLatest: boolean;
  isLinked: boolean;
  run: Run;
}) {
  const [isOpen, setOpen] = useFold(`${number}`, isLatest || isLinked);
  const [showsRoutine, setShowsRoutine] = useFold(`${number}-routine`);
  const summaryLine = useRef<HTMLElement>(null);
  useEffect(() => {
    if (!isLinked || isRestoringScroll()) return;
    summaryLine.current!.focus({ preventScroll: true });
    summaryLine.current!.scrollIntoView({ block: "center" });
  }, [isLinked]);
  const { lost, tokens_after: after, summary_handle: summary, handoff_handle: note } = compaction;
  const leading = lost.filter((loss) => !isRoutine(loss)), routine = lost.filter(isRoutine);
  const groups = (losses: Loss[]) => (
    <div class="groups">
      {byKind(losses).map(({ kind, title, losses }) => (
        <Group
          key={kind}
          {...{ title, losses }}
          name={`${number}-${kind}`}
          project={run.project}
          hadNote={Boolean(note)}
        />
      ))}
    </div>
  );
  return (
    <details class="losses" open={isOpen} onToggle={(to) => setOpen(to.currentTarget.open)}>
      <summary ref={summaryLine}>
        <b>Compaction {number}</b>
        <span>
          <Tokens count={compaction.tokens_before} /> →{" "}
          {after === null ? "not yet measured" : <Tokens count={after} measured />}
        </span>
        <span class="muted">
          {[
            compaction.trigger,
            moment(compaction.at),
            `after request ${whole(compaction.after_requests)}`,
            tally(leading),
          ].filter(Boolean).join(" · ")}
        </span>
      </summary>
      {isOpen && (
        <>
          <p class="muted">{verdictOn(compaction)}</p>
          {compaction.size_note && <p class="muted small">{compaction.size_note}</p>}
          {groups(leading)}
          {routine.length > 0 && (
            <details
              class="routine"
              open={showsRoutine}
              onToggle={(to) => setShowsRoutine(to.currentTarget.open)}
            >
              <summary>{tally(routine)}</summary>
              {showsRoutine && groups(routine)}
            </details>
          )}
          <div class="actions">
            {note && (
              <button
                type="button"
                onClick={() => openItem(note)}
              >
                Read the note
              </button>
            )}
            {summary && !compaction.encrypted && (
              <button
                type="button"
                onClick={() => openItem(summary)}
              >
                Read the summary
              </button>
            )}
            <a class="button" href={placeIn(run.id, `compaction-${number}`)}>
              Show in the conversation
            </a>
          </div>
        </>
      )}
    </details>
  );
}

function verdictOn({ lost, note, encrypted, handoff_handle }: Compaction) {
  if (!lost.length) return note ?? "Nothing that ctxwatch looks for was lost.";
  const back = tally(lost.filter((loss) => loss.given_back));
  return [
    note ?? (encrypted ? "These left the window." : "Its summary no longer mentions these."),
    handoff_handle
      ? `The note gave back ${back || "none of them"}.`
      : "The transcript shows no handoff note after it.",
  ].join(" ");
}

function Group({ name, title, losses, hadNote, project }: {
  name: string;
  title: string;
  losses: Loss[];
  hadNote: boolean;
  project: string | null;
}) {
  const [showsAll, setShowsAll] = useFold(name);
  const shown = showsAll ? losses : mostMissed(losses);
  return (
    <div role="group" aria-label={title}>
      <h3>{title} · {whole(losses.length)}</h3>
      {shown.map((loss, index) => (
        <button
          key={index}
          type="button"
          class="plain loss"
          onClick={() => openItem(loss.handle, { mark: loss.kind === "file" ? null : loss.text })}
        >
          <span class="cut" dir="auto">{withinProject(loss.text, project)}</span>
          {hadNote && (
            <span class={`toned small ${loss.given_back ? "ok" : "warning"}`}>
              {loss.given_back ? "given back" : "lost"}
            </span>
          )}
        </button>
      ))}
      {losses.length > SHOWN_OF_A_KIND && (
        <button
          type="button"
          class="link"
          onClick={() => setShowsAll(!showsAll)}
        >
          {showsAll ? "Show fewer" : `Show all ${whole(losses.length)}`}
        </button>
      )}
    </div>
  );
}
