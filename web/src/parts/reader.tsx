import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { call, type Query, runPath, useApi, withQuery } from "../api.ts";
import { closeQuery, openQuery, useAddress } from "../router.ts";
import { placeIn, requestPlace } from "../run/places.ts";
import type { Reading, Section } from "../shapes.ts";
import { toolName, whole } from "../words.ts";
import { Pending, Tokens } from "./basics.tsx";
import { Icon } from "./icons.tsx";
import { Prose } from "./prose.tsx";

/** As `PAGE_CHARS` in reports/reading.py. */
const PAGE_CHARS = 50_000;
const COPIED_MS = 2000;

/** Opens the reader. `alongside` may name the words to `mark`, and on the Search page the `run`. */
export const openItem = (handle: string, alongside: Query = {}) =>
  openQuery({ item: handle, mark: null, ...alongside });

/** Text in pieces, of which every second one is a match. */
export function Marked({ pieces }: { pieces: string[] }) {
  return <>{pieces.map((piece, at) => at % 2 ? <mark key={at}>{piece}</mark> : piece)}</>;
}

/** The item that the address names, in full, in a panel at the side. */
export function Reader({ run }: { run: string }) {
  const query = useAddress().searchParams, item = query.get("item");
  return item ? <Panel key={`${run} ${item}`} {...{ run, item }} mark={query.get("mark")} /> : null;
}

function Panel({ run, item, mark }: { run: string; item: string; mark: string | null }) {
  const dialog = useRef<HTMLDialogElement>(null), texts = useRef<HTMLDivElement>(null);
  const path = `${runPath(run)}/reading/${encodeURIComponent(item)}`;
  const { data, error } = useApi<Reading>(withQuery(path, { q: mark }));
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current!.showModal();
    texts.current!.focus();
    // Back removes the dialog without closing it, so the browser would not return the focus.
    return () => queueMicrotask(() => opener?.focus({ preventScroll: true }));
  }, []);
  useLayoutEffect(() => {
    const own = texts.current!.querySelector(`[data-handle="${CSS.escape(item)}"] mark`);
    (own ?? texts.current!.querySelector("mark"))?.scrollIntoView({ block: "center" });
  }, [Boolean(data)]);
  // A selection that is released over the backdrop is a click on it too.
  const isPressedOutside = useRef(false), close = () => dialog.current?.close();
  const title = data ? toolName(data.title) : "Item", row = data?.row;
  return (
    <dialog
      ref={dialog}
      class="reader"
      aria-label={title}
      onClose={() => closeQuery("item", "run")}
      onPointerDown={(press) => isPressedOutside.current = press.target === dialog.current}
      onClick={(click) => click.target === dialog.current && isPressedOutside.current && close()}
    >
      <header>
        <div>
          <h2 class="what">
            <span>{title}</span>
            <code class="cut">{data?.subject}</code>
          </h2>
          {row && (
            <p class="muted small about">
              {Boolean(data.turn) && <span>Turn {whole(data.turn!)}</span>}
              <Tokens count={row.tokens} />
              {row.failed && <span class="flag">failed</span>}
              {row.absence && <span>Out of the window: {row.absence}</span>}
              <a href={placeIn(run, item, mark)}>Show in the conversation</a>
            </p>
          )}
          {data && item === "startup" && (
            <p class="muted small about">
              <a href={placeIn(run, requestPlace(1))}>Show the start of the conversation</a>
            </p>
          )}
        </div>
        <button type="button" class="plain" aria-label="Close" onClick={close}>
          <Icon name="failed" />
        </button>
      </header>
      <div ref={texts} class="texts" role="region" aria-label="Its text" tabIndex={0}>
        {!data && <Pending error={error} />}
        {data?.sections.map((section, index) => (
          <Part
            key={index}
            first={section}
            load={async (offset) => {
              // As text, since `withQuery` would drop a zero.
              const page = withQuery(path, { q: mark, offset: String(offset) });
              return (await call<Reading>(page)).data.sections[index];
            }}
          />
        ))}
      </div>
    </dialog>
  );
}

const textOf = (page: Section) => page.spans.flatMap((span) => span.pieces).join("");

/** One section, from the page that the server chose, and on request all its pages. */
function Part({ first, load }: { first: Section; load: (offset: number) => Promise<Section> }) {
  const [pages, setPages] = useState([first]), [error, setError] = useState<string>();
  const text = useRef<HTMLPreElement>(null);
  const { start } = pages[0], { end } = pages.at(-1)!, total = first.total_chars;
  const add = (offset: number) =>
    load(offset).then((page) => {
      setPages((was) =>
        was.some((each) => each.start === page.start)
          ? was
          : [...was, page].sort((a, b) => a.start - b.start)
      );
      setError(undefined);
      text.current?.focus({ preventScroll: true });
    }, (failure) => setError(failure.message));
  const wholeText = async () => {
    let all = "";
    for (let offset = 0; offset < total; offset += PAGE_CHARS) {
      all += textOf(pages.find((page) => page.start === offset) ?? await load(offset));
    }
    return all;
  };
  if (first.style === "note") {
    return (
      <section>
        <h3>{first.heading}</h3>
        <p class="explanation">
          <Prose text={textOf(first)} />
        </p>
      </section>
    );
  }
  return (
    <section data-handle={first.handle}>
      <div class="section-head">
        <h3>
          {first.heading} <code>{first.handle}</code>
        </h3>
        <Copy name={first.heading} text={wholeText} />
      </div>
      {start > 0 && (
        <button type="button" onClick={() => add(start - PAGE_CHARS)}>
          Show earlier ({whole(start)} characters before)
        </button>
      )}
      <pre ref={text} class={first.style} tabIndex={-1}>
        {pages.flatMap((page) =>
          page.spans.map(({ tone, pieces }, at) => (
            <span key={`${page.start} ${at}`} class={tone && `is-${tone}`}><Marked pieces={pieces} /></span>
          ))
        )}
      </pre>
      {end < total && (
        <button type="button" onClick={() => add(end)}>
          Show more ({whole(total - end)} characters left)
        </button>
      )}
      {error && <Pending error={error} />}
    </section>
  );
}

function Copy({ name, text }: { name: string; text: () => Promise<string> }) {
  const [outcome, setOutcome] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(undefined), COPIED_MS);
    return () => clearTimeout(timer);
  }, [outcome]);
  // Browsers offer the clipboard only on localhost and over TLS.
  if (!navigator.clipboard) return null;
  const copy = () =>
    text().then((all) => navigator.clipboard.writeText(all))
      .then(() => setOutcome("Copied"), () => setOutcome("Not copied"));
  return (
    <button type="button" title={`Copy: ${name}`} aria-live="polite" onClick={copy}>
      {outcome ?? "Copy"}
    </button>
  );
}
