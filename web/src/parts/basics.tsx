import type { ComponentChildren } from "preact";
import { short, whole } from "../words.ts";
import { Icon } from "./icons.tsx";
import { Prose } from "./prose.tsx";

interface Children {
  children?: ComponentChildren;
}

export function Card(
  { title, note, actions, children }:
    & Children
    & { title: string; note?: ComponentChildren; actions?: ComponentChildren },
) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {note && <span class="muted small note">{note}</span>}
        {actions && <div class="actions">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

export function Heading({ title, note, children }: Children & { title: string; note?: string }) {
  return (
    <div class="heading">
      <div>
        <h1>{title}</h1>
        {note && <p class="muted">{note}</p>}
      </div>
      <div class="actions">{children}</div>
    </div>
  );
}

/** An estimate looks different from what the provider counted. */
export function Tokens({ count, measured = false }: { count: number; measured?: boolean }) {
  const title = `${whole(count)} tokens, ${measured ? "measured" : "estimated"}`;
  return (
    <span class={measured ? "measured" : "estimated"} title={title}>
      {measured ? "" : "~"}
      {short(count)}
    </span>
  );
}

export function Figure({ name, note, children }: Children & { name: string; note?: string }) {
  return (
    <div class="figure">
      <dt>{name}</dt>
      <dd>{children}</dd>
      {note && <dd class={`note ${{ "+": "more", "−": "less" }[note[0]] ?? ""}`}>{note}</dd>}
    </div>
  );
}

export const STATUS_WORDS = {
  ok: "OK",
  warning: "Warning",
  critical: "Critical",
  overflow: "Overflow",
  loop: "Looping",
  cache: "Cache",
};

export function Badge({ kind, children }: Children & { kind: keyof typeof STATUS_WORDS }) {
  return (
    <span class={`badge ${kind}`}>
      <Icon name={kind} />
      {children ?? STATUS_WORDS[kind]}
    </span>
  );
}

export function Swatch({ colour }: { colour: string }) {
  return <i class="swatch" style={{ background: `var(--${colour})` }} />;
}

export function Meter({ part, colour }: { part: number; colour: string }) {
  return (
    <span class="meter">
      <i style={{ width: `${100 * part}%`, background: `var(--${colour})` }} />
    </span>
  );
}

export function Quiet({ children }: Children) {
  return <p class="quiet">{children}</p>;
}

export function Pending({ error }: { error?: string }) {
  if (!error) return <Quiet>Loading…</Quiet>;
  return (
    <p class="notice critical" role="alert">
      <span class="words">
        <Prose text={error} />
      </span>
    </p>
  );
}
