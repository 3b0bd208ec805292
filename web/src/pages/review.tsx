import { runPath, useApi, withQuery } from "../api.ts";
import { Card, Figure, Heading, Pending } from "../parts/basics.tsx";
import { Filter, filtersIn, RunFilters } from "../parts/filters.tsx";
import { ToPaste } from "../parts/paste.tsx";
import { Prose } from "../parts/prose.tsx";
import { useParam, useTitle } from "../router.ts";
import { PARTS } from "../run/cost.tsx";
import type { Review, ReviewFinding } from "../shapes.ts";
import { day, dollars, joined, plural, share, shortId, unpricedNote } from "../words.ts";
import type { PageProps } from "./page.ts";

const MOST_MODELS = 3;
const PERIODS: [string, string][] = [["7", "Last 7 days"], ["30", "Last 30 days"], [
  "all",
  "All time",
]];

/** The local date, as `--since 7d` counts it. */
function daysAgo(days: number): string {
  const then = new Date();
  then.setDate(then.getDate() - days);
  return new Date(+then - 60_000 * then.getTimezoneOffset()).toISOString().slice(0, 10);
}

export function ReviewPage({ overview, address }: PageProps) {
  useTitle("Review");
  const [asked] = useParam("days"), days = PERIODS.some(([key]) => key === asked) ? asked : "7";
  const filter = filtersIn(address);
  // Not at every change: advice that is being read should hold still.
  const { data: review, error, stale } = useApi<Review>(
    withQuery("/review", { ...filter, since: days === "all" ? null : daysAgo(Number(days)) }),
    `${overview.run_count} ${overview.progress === null}`,
  );
  return (
    <>
      <Heading title="Review" note="The few changes that would save the most">
        <Filter name="days" label="Period" choices={PERIODS} />
        <RunFilters overview={overview} />
      </Heading>
      <div class="stack review" aria-busy={stale}>
        {review ? <Findings review={review} /> : <Pending error={error} />}
      </div>
    </>
  );
}

function Findings({ review }: { review: Review }) {
  const { cost_usd: bill, findings_cost_usd: found, findings } = review;
  const { unfinished_output_runs: unfinished, unexplained_rebuilds_usd: unexplained } = review;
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
          <Figure name={plural(review.run_count, "run")}>
            {!bill && review.unpriced_models.length ? "no price" : dollars(bill)}
          </Figure>
          {bill > 0 && Object.entries(PARTS).map(([part, name]) => {
            const cost = review.cost_parts[part as keyof typeof PARTS];
            const isLow = part === "output" && unfinished > 0;
            return (
              <Figure key={part} name={name} note={share(cost, bill)}>
                {dollars(cost)}
                {isLow && "+"}
              </Figure>
            );
          })}
          {findings.length > 0 && (
            <Figure name="In these findings">{dollars(found)} ({share(found, bill)})</Figure>
          )}
        </dl>
        {bill > 0 && <Dearest review={review} />}
        <p class="muted small">
          {findings.length
            ? "Each figure below is the most that its change could have saved. Nothing is counted twice."
            : bill > 0 && "Nothing stands out: there is little to save."}
          {unfinished > 0 &&
            ` Output cost more than shown: in ${
              plural(unfinished, "run")
            }, the client logged too few tokens.`}
          {unexplained > 0 && ` Cache rebuilds with no logged cause added ${dollars(unexplained)}.`}
          {review.unpriced_models.length > 0 &&
            ` ${unpricedNote(review.unpriced_models)}`}
        </p>
      </Card>
      {findings.map((finding) => (
        <FindingCard key={finding.title + finding.runs[0]} {...{ finding, bill }} />
      ))}
    </>
  );
}

function Dearest({ review }: { review: Review }) {
  return (
    <div class="dearest small">
      <section aria-label="Costliest models">
        <h3 class="muted">Costliest models</h3>
        {review.models.slice(0, MOST_MODELS).map(({ model, cost_usd }) => (
          <p key={model}>
            <span class="cut">{model}</span>
            <span class="number">{dollars(cost_usd)}</span>
          </p>
        ))}
      </section>
      <section aria-label="Costliest runs">
        <h3 class="muted">Costliest runs, with their subagents</h3>
        {review.dearest_runs.map((run) => (
          <p key={run.run_id}>
            <a class="cut" href={runPath(run.run_id)}>{run.title ?? run.place}</a>
            <span class="number">{dollars(run.cost_usd)}</span>
          </p>
        ))}
      </section>
    </div>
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
            {joined(finding.client_title, finding.project_name)}
          </span>
        </h2>
        <p>{finding.finding}</p>
        {finding.details.length > 0 && (
          <ul class="muted">
            {finding.details.map((line) => (
              <li key={line}>
                <Prose text={line} />
              </li>
            ))}
          </ul>
        )}
        <p>
          <b>Do:</b> <Prose text={finding.action} />
        </p>
        {finding.paste && <ToPaste paste={finding.paste} />}
        <p class="evidence small">
          {finding.evidence.map((run) => (
            <a
              key={run.run_id}
              href={runPath(run.run_id)}
              title={joined(run.place, run.branch, shortId(run.run_id))}
            >
              <span class="cut">{run.title ?? run.place}</span>
              <span class="muted">{day(run.started_at)}</span>
              <span class="muted number">{dollars(run.cost_usd)}</span>
            </a>
          ))}
          {more > 0 && <span class="muted">and {plural(more, "more run")}</span>}
        </p>
      </div>
    </section>
  );
}
