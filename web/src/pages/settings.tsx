import { useState } from "preact/hooks";
import { call, useApi } from "../api.ts";
import { Card, Heading, Pending } from "../parts/basics.tsx";
import { useTitle } from "../router.ts";
import type { Delivery, Setting, Settings } from "../shapes.ts";

interface Field {
  label: string;
  help: string;
  placeholder?: string;
  unit?: string;
  choices?: Record<string, string>;
  /** The server shows it masked, so it is replaced and never edited. */
  secret?: boolean;
}

const GROUPS: Record<string, Record<string, Field>> = {
  "Thresholds": {
    warning_percent: { label: "Warning", help: "Share of the way to compaction.", unit: "%" },
    critical_percent: { label: "Critical", help: "The same, for the second alert.", unit: "%" },
    window: {
      label: "Context window",
      help: "Overrides what is detected, for every run.",
      placeholder: "Detected",
      unit: "tokens",
    },
    compacts_at: {
      label: "Compaction point",
      help: "Overrides what is detected, for every run.",
      placeholder: "Detected",
      unit: "tokens",
    },
    loop_count: { label: "Loop after", help: "Repeats that make a loop.", unit: "calls" },
    loop_rule: {
      label: "Loop rule",
      help: "What counts as a repeat.",
      choices: { "": "The client's usual", "same-call": "Same call", "same-tool": "Same tool" },
    },
  },
  "Alert destinations": {
    desktop_notifications: {
      label: "Desktop notifications",
      help: "On the machine that runs ctxwatch.",
      choices: { true: "On", false: "Off" },
    },
    webhook_url: {
      label: "Webhook",
      help: "Each alert is posted here as JSON.",
      placeholder: "https://…",
      secret: true,
    },
    webhook_secret: {
      label: "Webhook secret",
      help: "Signs each request.",
      placeholder: "None",
      secret: true,
    },
    notify_urls: {
      label: "Slack, ntfy and others",
      help: "Apprise addresses, with spaces between.",
      placeholder: "ntfy://topic",
      secret: true,
    },
  },
};

const written = (value: unknown) => Array.isArray(value) ? value.join(" ") : String(value ?? "");

export function SettingsPage() {
  useTitle("Settings");
  const loaded = useApi<Settings>("/settings");
  const [saved, setSaved] = useState<Settings>();
  const [edits, setEdits] = useState<Record<string, string>>({});
  const [outcome, setOutcome] = useState<{ text: string; failed?: boolean }>();
  const report = saved ?? loaded.data;
  if (!report) return <Pending error={loaded.error} />;

  const fail = (error: Error) => setOutcome({ text: error.message, failed: true });
  const save = (submit: Event) => {
    submit.preventDefault();
    const changes = Object.entries(edits).map(([key, text]) => [key, text.trim() || null]);
    call<Settings>("/settings", "PATCH", Object.fromEntries(changes)).then(({ data }) => {
      setSaved(data);
      setEdits({});
      setOutcome({ text: "Saved. It applies at once." });
    }, fail);
  };
  const test = () => {
    setOutcome({ text: "Sending…" });
    call<Delivery[]>("/settings/test-alert", "POST").then(({ data }) =>
      setOutcome({
        text: data.map((each) => `${each.channel}: ${each.error ?? "sent"}`).join(" · ") ||
          "Alerts have nowhere to go yet.",
        failed: !data.length || data.some((each) => each.error),
      }), fail);
  };
  const isEdited = Object.keys(edits).length > 0;
  return (
    <form class="settings" onSubmit={save}>
      <Heading title="Settings" note={`Saved in ${report.path}, which ctxwatch config edits too`} />
      <div class="stack">
        {Object.entries(GROUPS).map(([title, fields]) => (
          <Card key={title} title={title}>
            {Object.entries(fields).map(([name, field]) => (
              <Row
                key={name}
                {...{ name, field }}
                setting={report.settings[name]}
                edit={edits[name]}
                onEdit={(text) => (setEdits({ ...edits, [name]: text }), setOutcome(undefined))}
              />
            ))}
          </Card>
        ))}
        <div class="actions save">
          <button type="submit" class="primary" disabled={!isEdited}>Save</button>
          <button type="button" disabled={isEdited} onClick={test}>Send a test alert</button>
          <span role="status" class={`toned ${outcome?.failed ? "critical" : "ok"}`}>
            {outcome?.text}
          </span>
        </div>
      </div>
    </form>
  );
}

function Row({ name, field, setting, edit, onEdit }: {
  name: string;
  field: Field;
  setting: Setting;
  edit?: string;
  onEdit: (text: string) => void;
}) {
  const present = written(setting.value), isHidden = Boolean(field.secret && present);
  const isFixed = !["default", "config.toml"].includes(setting.source);
  const control = {
    id: name,
    disabled: isFixed,
    value: edit ?? (isHidden ? "" : present),
    "aria-describedby": `${name}-help`,
    onInput: (input: { currentTarget: { value: string } }) => onEdit(input.currentTarget.value),
  };
  return (
    <div class="setting">
      <div>
        <label for={name}>{field.label}</label>
        <p id={`${name}-help`} class="muted small">
          {isFixed ? `Set by ${setting.source}, which overrides the file.` : field.help}
        </p>
      </div>
      <div class="control">
        {field.choices
          ? (
            <select {...control}>
              {Object.entries(field.choices).map(([value, text]) => (
                <option key={value} value={value}>{text}</option>
              ))}
            </select>
          )
          : (
            <input
              {...control}
              type="text"
              autocomplete="off"
              spellcheck={false}
              placeholder={isHidden && edit === undefined ? present : field.placeholder}
            />
          )}
        {field.unit && <span class="unit">{field.unit}</span>}
        {isHidden && !isFixed && edit === undefined && (
          <button
            type="button"
            aria-label={`Remove: ${field.label}`}
            onClick={() => onEdit("")}
          >
            Remove
          </button>
        )}
      </div>
    </div>
  );
}
