import { useState } from "preact/hooks";
import { useApi, withQuery } from "../api.ts";
import { Card, Figure, Heading, Meter, Pending, Tokens } from "../parts/basics.tsx";
import { ProjectFilter, useChoices } from "../parts/filters.tsx";
import { ToPaste } from "../parts/paste.tsx";
import { Prose } from "../parts/prose.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { useTitle } from "../router.ts";
import type { ServerCost, ToolCost, ToolCosts } from "../shapes.ts";
import { plural, whole } from "../words.ts";
import type { PageProps } from "./page.ts";

const LOADING = { at_once: "at once", on_demand: "on demand", mixed: "partly on demand" };
const MOST_ADVICE = 5;

export function Tools({ overview, address }: PageProps) {
  useTitle("Tools");
  const project = address.searchParams.get("project") ?? "";
  const version = [overview.run_count, ...overview.runs.map(({ run }) => run.updated_at)].join();
  const { data: costs, error, stale } = useApi<ToolCosts>(
    withQuery("/tools", { project }),
    version,
  );
  const choices = useChoices(overview);
  return (
    <>
      <Heading title="Tools" note="What your MCP servers cost before you type a word">
        <ProjectFilter choices={choices} />
      </Heading>
      <div class="stack" aria-busy={stale}>
        {costs ? <Costs costs={costs} /> : <Pending error={error} />}
      </div>
    </>
  );
}

function Costs({ costs }: { costs: ToolCosts }) {
  const clients = costs.clients.filter((client) => client.startup_tokens); // else none were seen
  return (
    <>
      {costs.problems.map((problem) => (
        <p key={problem} class="notice warning">
          <span class="words">
            Missing: <Prose text={problem} />
          </span>
        </p>
      ))}
      {clients.length > 0 && (
        <Card title="In each request" note="All servers of a client together, in tokens">
          <dl class="figures server">
            {clients.map((client) => (
              <Figure key={client.client} name={client.client_title}>
                <Estimate count={client.startup_tokens} />
              </Figure>
            ))}
          </dl>
        </Card>
      )}
      {costs.advice.length > 0 && <SwitchOff costs={costs} />}
      {costs.servers.map((server) => (
        <Server key={`${server.client} ${server.name}`} server={server} days={costs.days} />
      ))}
      {!costs.servers.length && (
        <section class="card empty">
          <h2>No MCP tools in the last {costs.days} days</h2>
          <p class="muted">
            <kbd>ctxwatch tools -- COMMAND</kbd> measures one server.{" "}
            <kbd>ctxwatch install --proxy</kbd> records those of Claude Desktop and Cursor.
          </p>
        </section>
      )}
    </>
  );
}

function SwitchOff({ costs }: { costs: ToolCosts }) {
  const [showsAll, setShowsAll] = useState(false);
  const shown = showsAll ? costs.advice : costs.advice.slice(0, MOST_ADVICE);
  return (
    <Card
      title="To switch off"
      actions={costs.advice.length > MOST_ADVICE && (
        <button
          type="button"
          aria-expanded={showsAll}
          onClick={() => setShowsAll(!showsAll)}
        >
          {showsAll ? `Show the largest ${MOST_ADVICE}` : `Show all ${costs.advice.length}`}
        </button>
      )}
    >
      <ul class="switch-off">
        {shown.map((advice) => (
          <li key={advice.action}>
            <p>
              <b>{advice.action}</b> <span class="muted">{advice.finding}</span>
            </p>
            <p class="saved">
              <Estimate count={advice.tokens} />{" "}
              <span class="muted small">less in each request</span>
            </p>
            {advice.paste
              ? <ToPaste paste={advice.paste} />
              : !advice.is_whole_server && <p class="muted small">{advice.tools.join(", ")}</p>}
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Server({ server, days }: { server: ServerCost; days: number }) {
  const largest = Math.max(1, ...server.tools.map((tool) => tool.definition_tokens ?? 0));
  const about = [server.client_title, plural(server.tools.length, "tool"), loading(server)];
  return (
    <Card title={server.name} note={about.join(" · ")}>
      <dl class="figures server">
        <Figure name="Definitions">
          <Estimate count={server.definition_tokens} />
        </Figure>
        <Figure name="In each request">
          <Estimate count={server.startup_tokens} />
        </Figure>
        <Figure name={`Calls in ${days} days`}>{whole(server.calls)}</Figure>
        <Figure name="Typical result">
          <Estimate count={server.typical_result_tokens} />
        </Figure>
        {server.saved_tokens > 0 && (
          <Figure name="Saved by shortening">
            <Estimate count={server.saved_tokens} />
          </Figure>
        )}
      </dl>
      <Table columns={toolColumns(largest)} rows={server.tools} keyOf={(tool) => tool.name} />
    </Card>
  );
}

const estimated = (name: string, count: (tool: ToolCost) => number | null): Column<ToolCost> => ({
  name,
  kind: "number",
  cell: (tool) => <Estimate count={count(tool)} />,
});

const toolColumns = (largest: number): Column<ToolCost>[] => [
  { name: "Tool", kind: "name whole", cell: (tool) => <b>{tool.name}</b> },
  { name: "Loaded", kind: "muted", cell: loading },
  estimated("Definition", (tool) => tool.definition_tokens),
  estimated("In each request", (tool) => tool.startup_tokens),
  { name: "Calls", kind: "number", cell: (tool) => whole(tool.calls) },
  estimated("Typical result", (tool) => tool.typical_result_tokens),
  {
    name: "Definition, against the largest",
    kind: "bar",
    cell: ({ definition_tokens: tokens }) =>
      tokens !== null && <Meter part={tokens / largest} colour="tool_definitions" />,
  },
];

function Estimate({ count }: { count: number | null }) {
  if (count === null) return <span title="Not seen">–</span>;
  return count ? <Tokens count={count} /> : <span>0</span>;
}

const loading = (cost: ToolCost | ServerCost) =>
  LOADING[cost.loading] + (cost.loading_is_assumed ? " (assumed)" : "");
