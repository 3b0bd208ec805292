/** Choosing runs: a box that finds them by their words, and the list of those chosen. */
import type { Ref } from "preact";
import { useEffect, useId, useState } from "preact/hooks";
import { useApi, withQuery } from "../api.ts";
import type { Entry, Picked, Run } from "../shapes.ts";
import { cost, joined, moment, placeOf, runName, shortId, whole } from "../words.ts";
import { Icon } from "./icons.tsx";

const OFFERED = 20;

const about = (run: Run) => joined(moment(run.started_at), placeOf(run), shortId(run.id));

export const olderFirst = (a: Run, b: Run) => Date.parse(a.started_at) - Date.parse(b.started_at);

/** The runs that an address names, by their ids or the starts of them. */
export function usePicked(names: string[]) {
  const path = names.length ? withQuery("/picked", { run: names }) : null;
  const { data, stale } = useApi<Picked[]>(path);
  return { picked: data ?? [], isKnown: !path || (Boolean(data) && !stale) };
}

export function Chips(
  { label, picked, onRemove }: { label: string; picked: Picked[]; onRemove: (at: number) => void },
) {
  if (!picked.length) return null;
  return (
    <ul class="chips" aria-label={label}>
      {picked.map(({ name, run }, at) => (
        <li key={name}>
          <div>
            <b class="cut" title={run ? runName(run) : name}>{run ? runName(run) : name}</b>
            <span class="muted small cut" title={run ? about(run) : undefined}>
              {run ? about(run) : "No such run"}
            </span>
          </div>
          <button
            type="button"
            class="plain"
            aria-label={`Remove ${run ? `${runName(run)} ${shortId(run.id)}` : name}`}
            onClick={() => onRemove(at)}
          >
            <Icon name="failed" />
          </button>
        </li>
      ))}
    </ul>
  );
}

interface FinderProps {
  label: string;
  placeholder: string;
  /** Ids that are not offered. */
  taken: string[];
  onPick: (run: Run) => void;
  box: Ref<HTMLInputElement>;
}

/** A combobox over all runs, the latest active first. */
export function RunFinder({ label, placeholder, taken, onPick, box }: FinderProps) {
  const [words, setWords] = useState(""), [isOpen, setOpen] = useState(false);
  const [cursor, setCursor] = useState(0), id = useId();
  const query = { words: words.trim(), limit: OFFERED + taken.length };
  const { data, total = 0, error, stale } = useApi<Entry[]>(
    isOpen ? withQuery("/runs", query) : null,
  );
  const offered = data?.map(({ run }) => run).filter((run) => !taken.includes(run.id)) ?? [];
  const active = Math.min(cursor, offered.length - 1), more = total - (data?.length ?? 0);
  useEffect(() => {
    document.getElementById(`${id}-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [active]);

  const pick = (run: Run) => {
    setOpen(false);
    setWords("");
    setCursor(0);
    onPick(run);
  };
  const onKeyDown = (press: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[press.key];
    if (step && isOpen) setCursor(Math.max(0, active + step));
    else if (step) setOpen(true);
    else if (press.key === "Enter" && offered[active] && !stale) pick(offered[active]);
    else if (press.key === "Escape") setOpen(false);
    else return;
    press.preventDefault();
  };
  const note = error ??
    (!data
      ? "Loading…"
      : more
      ? `${whole(more)} more: add a word`
      : !offered.length && "No run fits.");
  return (
    <div class="finder">
      <input
        ref={box}
        type="text"
        role="combobox"
        autocomplete="off"
        aria-label={label}
        aria-autocomplete="list"
        aria-expanded={offered.length > 0}
        aria-controls={id}
        aria-activedescendant={active < 0 ? undefined : `${id}-${active}`}
        placeholder={placeholder}
        value={words}
        onInput={(input) => (setWords(input.currentTarget.value), setCursor(0), setOpen(true))}
        onClick={() => setOpen(true)}
        onBlur={() => setOpen(false)}
        onKeyDown={onKeyDown}
      />
      {/* A press here must not take the focus from the box, which would close the list. */}
      <div class="offers" hidden={!isOpen} onMouseDown={(press) => press.preventDefault()}>
        <ul id={id} role="listbox" aria-label={label} aria-busy={stale} tabIndex={-1}>
          {offered.map((run, at) => (
            <li
              key={run.id}
              id={`${id}-${at}`}
              role="option"
              aria-selected={at === active}
              onClick={() => pick(run)}
            >
              <b class="cut" title={runName(run)}>{runName(run)}</b>
              <span class="small">{cost(run)}</span>
              <span class="muted small cut">{about(run)}</span>
            </li>
          ))}
        </ul>
        <p class="muted small" role="status">{isOpen && note}</p>
      </div>
    </div>
  );
}
