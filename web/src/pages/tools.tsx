import { useApi, withQuery } from "../api.ts";
import { Card, Figure, Heading, Meter, Pending, Tokens } from "../parts/basics.tsx";
import { setQuery, useTitle } from "../router.ts";
import type { Choices, ServerCost, ToolCost, ToolCosts } from "../shapes.ts";
import { plural, projectName, whole } from "../words.ts";
import type { PageProps } from "./page.ts";

const LOADING = { at_once: "at once", on_demand: "on demand", mixed: "partly on demand" };
const COLUMNS = ["Definition", "In each request", "Calls", "Typical result"];

export function Tools({ overview, address }: PageProps) {
  useTitle("Tools");
  const project = address.searchParams.get("project") ?? "";
  const version = overview.runs.map(({ run }) => run.updated_at).join();
  const { data: costs, error, stale } = useApi<ToolCosts>(
    withQuery("/tools", { project }),
    version,
  );
  const projects = useApi<Choices>("/filters").data?.projects ?? [];
  return (
    <>
      <Heading title="Tools" note="What your MCP servers cost before you type a word">
        <select
          aria-label="Project"
          value={project}
          onChange={(change) => setQuery({ project: change.currentTarget.value })}
        >
          <option value="">All projects</option>
          {projects.map((each) => <option key={each} value={each}>{projectName(each)}</option>)}
        </select>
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
        <p key={problem} class="notice warning">Missing: {problem}</p>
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
  return (
    <Card title="To switch off">
      <table>
        <thead>
          <tr>
            <th>What</th>
            <th class="number">Saved in each request</th>
          </tr>
        </thead>
        <tbody>
          {costs.advice.map((advice) => (
            <tr key={advice.action}>
              <td class="prose">
                <b>{advice.action}</b> <span class="muted">{advice.finding}</span>
                {!advice.is_whole_server && <p class="muted small">{advice.tools.join(", ")}</p>}
              </td>
              <td class="number">
                <Estimate count={advice.tokens} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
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
      <table>
        <thead>
          <tr>
            <th>Tool</th>
            <th>Loaded</th>
            {COLUMNS.map((name) => <th key={name} class="number">{name}</th>)}
            <td />
          </tr>
        </thead>
        <tbody>
          {server.tools.map((tool) => <ToolRow key={tool.name} {...{ tool, largest }} />)}
        </tbody>
      </table>
    </Card>
  );
}

function ToolRow({ tool, largest }: { tool: ToolCost; largest: number }) {
  return (
    <tr>
      <td class="name">
        <span class="what">
          <b class="cut">{tool.name}</b>
        </span>
      </td>
      <td class="muted">{loading(tool)}</td>
      <td class="number">
        <Estimate count={tool.definition_tokens} />
      </td>
      <td class="number">
        <Estimate count={tool.startup_tokens} />
      </td>
      <td class="number">{whole(tool.calls)}</td>
      <td class="number">
        <Estimate count={tool.typical_result_tokens} />
      </td>
      <td class="bar">
        {tool.definition_tokens !== null && (
          <Meter part={tool.definition_tokens / largest} colour="tool_definitions" />
        )}
      </td>
    </tr>
  );
}

function Estimate({ count }: { count: number | null }) {
  if (count === null) return <span title="Not seen">–</span>;
  return count ? <Tokens count={count} /> : <span>0</span>;
}

const loading = (cost: ToolCost | ServerCost) =>
  LOADING[cost.loading] + (cost.loading_is_assumed ? " (assumed)" : "");
