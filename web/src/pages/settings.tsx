import { useEffect, useRef, useState } from "preact/hooks";
import { call, useApi } from "../api.ts";
import { Card, Heading, Pending } from "../parts/basics.tsx";
import { Prose } from "../parts/prose.tsx";
import { useTitle } from "../router.ts";
import type { Delivery, FormEdits, FormField, FormOutcome, SettingsForm } from "../shapes.ts";
import type { PageProps } from "./page.ts";

interface Message {
  text: string;
  failed?: boolean;
}

const NO_EDITS: FormEdits = { texts: {}, removed: [] };
const isEmpty = (edits: FormEdits) => !edits.removed.length && !Object.keys(edits.texts).length;

/** Outlives the page, so that a look at another one loses nothing. It may hold secrets. */
let unsaved = NO_EDITS;
addEventListener("beforeunload", (leaving) => isEmpty(unsaved) || leaving.preventDefault());

export function SettingsPage({ overview }: PageProps) {
  useTitle("Settings");
  const [saves, setSaves] = useState(0), element = useRef<HTMLFormElement>(null);
  const loaded = useApi<SettingsForm>("/settings/form", `${saves} ${overview.troubles}`);
  const [saved, setSaved] = useState<SettingsForm>();
  useEffect(() => setSaved(undefined), [loaded.data]);
  const [edits, setEdits] = useState(unsaved), [messages, setMessages] = useState<Message[]>([]);
  const [errors, setErrors] = useState<Record<string, string>>({});
  const form = saved ?? loaded.data;
  if (!form) return <Pending error={loaded.error} />;

  const edit = (to: FormEdits) => (setEdits(unsaved = to), setMessages([]));
  const fail = (error: Error) => setMessages([{ text: error.message, failed: true }]);
  const save = (submit: Event) => {
    submit.preventDefault();
    if (isEmpty(edits)) return;
    call<FormOutcome>("/settings/form", "POST", edits).then(({ data }) => {
      setErrors(data.errors);
      const wrong = form.fields.find(({ key }) => data.errors[key]);
      if (wrong) {
        setMessages([{ text: `Nothing was saved: see ${wrong.label}.`, failed: true }]);
        return element.current?.querySelector<HTMLElement>(`#${wrong.key}`)?.focus();
      }
      if (unsaved === edits) edit(NO_EDITS); // else the user has typed on
      setSaved(data.form);
      setSaves((count) => count + 1);
      setMessages([{ text: "Saved. It applies at once." }]);
    }, fail);
  };
  const test = () => {
    if (!isEmpty(edits)) return fail(new Error("Save first: a test goes to what is saved."));
    setMessages([{ text: "Sending…" }]);
    call<Delivery[]>("/settings/test-alert", "POST").then(({ data }) => {
      if (!data.length) return fail(new Error("Alerts have nowhere to go yet."));
      setMessages(
        data.map(({ name, error }) => ({ text: `${name}: ${error ?? "sent"}`, failed: !!error })),
      );
    }, fail);
  };
  // The notices above every page have the first mistake already.
  const mistakes = form.mistakes.filter((line) => !overview.troubles.some((t) => t.includes(line)));
  const shown = messages.length || isEmpty(edits) ? messages : [{ text: "Not saved yet" }];
  return (
    <form ref={element} class="settings" onSubmit={save}>
      <Heading title="Settings" note={`Saved in ${form.path}, which ctxwatch config edits too`} />
      <div class="stack">
        {mistakes.map((line) => (
          <p key={line} class="notice warning">
            <span class="words">
              <Prose text={line} />
            </span>
          </p>
        ))}
        {[...new Set(form.fields.map((field) => field.group))].map((group) => (
          <Card key={group} title={group}>
            {form.fields.filter((field) =>
              field.group === group
            ).map((field) => (
              <Row
                key={field.key}
                {...{ field, edits }}
                error={errors[field.key]}
                onEdit={(to) => (edit(to), setErrors({ ...errors, [field.key]: "" }))}
              />
            ))}
          </Card>
        ))}
        <div class="actions save">
          <button type="submit" class="primary" aria-disabled={isEmpty(edits)}>Save</button>
          <button
            type="button"
            aria-disabled={isEmpty(edits)}
            onClick={() => (edit(NO_EDITS), setErrors({}))}
          >
            Discard
          </button>
          <button type="button" onClick={test}>Send a test alert</button>
          <div role="status">
            {shown.map(({ text, failed }: Message, at) => (
              <p key={at} class={failed ? "toned critical" : "muted"}>{text}</p>
            ))}
          </div>
        </div>
      </div>
    </form>
  );
}

interface RowProps {
  field: FormField;
  edits: FormEdits;
  onEdit: (edits: FormEdits) => void;
}

function Row({ field, edits, error, onEdit }: RowProps & { error?: string }) {
  const { key } = field, choices = Object.entries(field.choices);
  const type = (text: string) => {
    const { [key]: _, ...others } = edits.texts;
    onEdit({ ...edits, texts: text === field.text ? others : { ...others, [key]: text } });
  };
  const control = {
    id: key,
    disabled: field.is_fixed,
    value: edits.texts[key] ?? field.text,
    "aria-invalid": Boolean(error),
    "aria-describedby": `${key}-help ${key}-error`,
    onInput: (input: { currentTarget: { value: string } }) => type(input.currentTarget.value),
  };
  return (
    <div class="setting">
      <div>
        <label for={key}>{field.label}</label>
        <p id={`${key}-help`} class="muted small">{field.help}</p>
      </div>
      <div>
        {field.saved.length > 0 && <SavedSecrets {...{ field, edits, onEdit }} />}
        <div class="control">
          {choices.length
            ? (
              <select {...control}>
                {choices.map(([value, text]) => <option key={value} value={value}>{text}</option>)}
              </select>
            )
            : (
              <input
                {...control}
                type="text"
                autocomplete="off"
                spellcheck={false}
                placeholder={field.placeholder}
              />
            )}
          {field.unit && <span class="unit">{field.unit}</span>}
        </div>
        <p id={`${key}-error`} class="toned critical small">{error}</p>
      </div>
    </div>
  );
}

/** The server shows them masked, so they are replaced or removed, and never edited. */
function SavedSecrets({ field, edits, onEdit }: RowProps) {
  return (
    <ul class="secrets" aria-label={`Saved: ${field.label}`}>
      {field.saved.map(({ id, shown }) => {
        const others = edits.removed.filter((each) => each !== id);
        const isRemoved = others.length < edits.removed.length,
          verb = isRemoved ? "Keep" : "Remove";
        return (
          <li key={id}>
            <code>{isRemoved ? <del>{shown}</del> : shown}</code>
            {!field.is_fixed && (
              <button
                type="button"
                class="link"
                aria-label={`${verb} ${id === field.key ? field.label : shown}`}
                onClick={() => onEdit({ ...edits, removed: isRemoved ? others : [...others, id] })}
              >
                {verb}
              </button>
            )}
          </li>
        );
      })}
    </ul>
  );
}
