import { useState } from "preact/hooks";
import { runPath, useApi, withQuery } from "../api.ts";
import { Card, Figure, Heading, Pending } from "../parts/basics.tsx";
import { OriginFilters } from "../parts/origin.tsx";
import { setQuery, useTitle } from "../router.ts";
import type { Choices, PasteText, Review, ReviewFinding } from "../shapes.ts";
import { day, dollars, plural, projectName, share, shortId } from "../words.ts";
import { clientTitle, type PageProps } from "./page.ts";

const PERIODS = { "7": "Last 7 days", "30": "Last 30 days", all: "All time" };

/** The local date, as `--since 7d` counts it. */
function daysAgo(days: number): string {
  const then = new Date();
  then.setDate(then.getDate() - days);
  return new Date(+then - 60_000 * then.getTimezoneOffset()).toISOString().slice(0, 10);
}

export function ReviewPage({ overview, address }: PageProps) {
  useTitle("Review");
  const given = (name: string) => address.searchParams.get(name) ?? "";
  const days = Object.hasOwn(PERIODS, given("days")) ? given("days") : "7";
  const filter = Object.fromEntries(
    ["project", "client", "user", "host"].map((name) => [name, given(name)]),
  );
  // Not at every change: advice that is being read should hold still.
  const { data: review, error, stale } = useApi<Review>(
    withQuery("/review", { ...filter, since: days === "all" ? null : daysAgo(Number(days)) }),
    `${overview.run_count} ${overview.progress === null}`,
  );
  const choices = useApi<Choices>("/filters", overview.run_count).data;
  const field = (name: string, value = given(name)) => ({
    value,
    onChange: (change: { currentTarget: { value: string } }) =>
      setQuery({ [name]: change.currentTarget.value }),
  });
  return (
    <>
      <Heading title="Review" note="The few changes that would save the most">
        <select aria-label="Period" {...field("days", days)}>
          {Object.entries(PERIODS).map(([key, name]) => (
            <option key={key} value={key}>{name}</option>
          ))}
        </select>
        <select aria-label="Project" {...field("project")}>
          <option value="">All projects</option>
          {choices?.projects.map((each) => (
            <option key={each} value={each}>{projectName(each)}</option>
          ))}
        </select>
        <select aria-label="Client" {...field("client")}>
          <option value="">All clients</option>
          {choices?.clients.map((each) => (
            <option key={each} value={each}>{clientTitle(overview, each)}</option>
          ))}
        </select>
        {choices && overview.team_user !== null && <OriginFilters address={address} {...choices} />}
      </Heading>
      <div class="stack review" aria-busy={stale}>
        {review ? <Findings review={review} /> : <Pending error={error} />}
      </div>
    </>
  );
}

function Findings({ review }: { review: Review }) {
  const { cost_usd: bill, findings_cost_usd: found, findings } = review;
  if (!review.run_count) {
    return (
      <section class="card empty">
        <h2>No usage here</h2>
        <p class="muted">Choose a longer period, or another project.</p>
      </section>
    );
  }
  return (
    <>
      <Card title="The bill" note="At list prices">
        <dl class="figures">
          <Figure name={plural(review.run_count, "run")}>{dollars(bill)}</Figure>
          {findings.length > 0 && (
            <Figure name="In these findings">{dollars(found)} ({share(found, bill)})</Figure>
          )}
        </dl>
        <p class="muted small">
          {findings.length
            ? "Each figure is what the thing cost, which is the most that a change can save. Nothing is counted twice."
            : bill > 0 && "Nothing stands out: there is little to save."}
          {review.unpriced_models.length > 0 &&
            ` Left out, as no price is known: ${review.unpriced_models.join(", ")}.`}
        </p>
      </Card>
      {findings.map((finding) => (
        <FindingCard key={finding.title + finding.runs[0]} {...{ finding, bill }} />
      ))}
    </>
  );
}

function FindingCard({ finding, bill }: { finding: ReviewFinding; bill: number }) {
  const more = finding.runs.length - finding.evidence.length;
  return (
    <section class="card saving" aria-label={finding.title}>
      <div class="price">
        <b>{finding.is_estimate && "~"}{dollars(finding.cost_usd)}</b>
        <span class="muted small">
          {share(finding.cost_usd, bill)} of the bill{finding.is_estimate && ", estimated"}
        </span>
      </div>
      <div class="case">
        <h2>
          {finding.title}{" "}
          <span class="muted small">
            {finding.client_title}
            {finding.project && ` · ${projectName(finding.project)}`}
          </span>
        </h2>
        <p>{finding.finding}</p>
        {finding.details.length > 0 && (
          <ul class="muted">{finding.details.map((line) => <li key={line}>{line}</li>)}</ul>
        )}
        <p>
          <b>Do:</b> {finding.action}
        </p>
        {finding.paste && <ToPaste paste={finding.paste} />}
        <p class="evidence small">
          {finding.evidence.map((run) => (
            <a key={run.run_id} href={runPath(run.run_id)} title={shortId(run.run_id)}>
              {projectName(run.project)}, {day(run.started_at)} · {dollars(run.cost_usd)}
            </a>
          ))}
          {more > 0 && <span class="muted">and {plural(more, "more run")}</span>}
        </p>
      </div>
    </section>
  );
}

function ToPaste({ paste }: { paste: PasteText }) {
  const [label, setLabel] = useState("Copy");
  const copy = () =>
    navigator.clipboard.writeText(paste.text)
      .then(() => setLabel("Copied"), () => setLabel("Not allowed"));
  return (
    <div class="paste">
      <span class="muted small">Paste {paste.where}</span>
      <code>{paste.text}</code>
      {navigator.clipboard && <button type="button" onClick={copy}>{label}</button>}
    </div>
  );
}
