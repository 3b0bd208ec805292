import { useEffect, useRef, useState } from "preact/hooks";
import { runPath, useApi, withQuery } from "../api.ts";
import type { ItemText } from "../shapes.ts";
import { whole } from "../words.ts";
import { Pending, Quiet } from "./basics.tsx";
import { Icon } from "./icons.tsx";

export interface Reading {
  run: string;
  title: string;
  /** Each text's heading, with its handle. */
  parts: Record<string, string | null>;
}

export type Read = (title: string, parts: Reading["parts"]) => void;

/** Items in full, in a panel at the side. */
export function Reader({ reading, onClose }: { reading: Reading; onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  return (
    <dialog
      ref={dialog}
      class="reader"
      aria-label={reading.title}
      onClose={onClose}
      onClick={(click) => click.target === dialog.current && close()}
    >
      <header>
        <h2>{reading.title}</h2>
        <button type="button" class="plain" aria-label="Close" onClick={close}>
          <Icon name="failed" />
        </button>
      </header>
      <div class="texts" tabIndex={0}>
        {Object.entries(reading.parts).map(([name, handle]) =>
          handle && (
            <section key={handle}>
              <h3>
                {name} <code class="muted">{handle}</code>
              </h3>
              <Text path={`${runPath(reading.run)}/items/${encodeURIComponent(handle)}`} />
            </section>
          )
        )}
      </div>
    </dialog>
  );
}

function Text({ path, offset = 0 }: { path: string; offset?: number }) {
  const { data, error } = useApi<ItemText>(withQuery(path, { offset }));
  const [wantsMore, setWantsMore] = useState(false);
  if (!data) return <Pending error={error} />;
  if (data.text === null) return <Quiet>No text is kept: it was not logged, or was pruned.</Quiet>;
  return (
    <>
      <pre>{data.text}</pre>
      {data.next_offset &&
        (wantsMore
          ? <Text path={path} offset={data.next_offset} />
          : (
            <button type="button" onClick={() => setWantsMore(true)}>
              Show more ({whole(data.total_chars - data.next_offset)} characters left)
            </button>
          ))}
    </>
  );
}
