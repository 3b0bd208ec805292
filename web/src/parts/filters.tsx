/** Filters that live in the page's address. Changing one goes back to the first page. */
import { useApi } from "../api.ts";
import { clientTitle } from "../pages/page.ts";
import { useParam } from "../router.ts";
import type { Choices, Overview } from "../shapes.ts";

export const FIRST_PAGE = { page: null };

interface FilterProps {
  name: string;
  label: string;
  /** Each value, with what it is called. The first is the default. */
  choices: [string, string][];
}

export function Filter({ name, label, choices }: FilterProps) {
  const [value, setValue] = useParam(name, choices[0][0], FIRST_PAGE);
  // A link can name what is not on offer. It still applies, so it has to show.
  const offered = choices.some(([each]) => each === value) ? choices : [...choices, [value, value]];
  return (
    <select
      aria-label={label}
      value={value}
      onChange={(change) => setValue(change.currentTarget.value)}
    >
      {offered.map(([each, text]) => <option key={each} value={each}>{text}</option>)}
    </select>
  );
}

export const useChoices = (overview: Overview) =>
  useApi<Choices>("/filters", overview.run_count).data;

export function ProjectFilter({ choices }: { choices?: Choices }) {
  const projects = Object.entries(choices?.project_names ?? {});
  return <Filter name="project" label="Project" choices={[["", "All projects"], ...projects]} />;
}

export function OriginFilters({ users, hosts }: { users: string[]; hosts: string[] }) {
  const listed = (names: string[]) =>
    [...new Set(names)].sort().map((name): [string, string] => [name, name]);
  return (
    <>
      <Filter name="user" label="User" choices={[["", "All users"], ...listed(users)]} />
      <Filter name="host" label="Host" choices={[["", "All hosts"], ...listed(hosts)]} />
    </>
  );
}

/** By project and client, and in a team by user and host. */
export function RunFilters({ overview }: { overview: Overview }) {
  const choices = useChoices(overview);
  const clients = (choices?.clients ?? [])
    .map((client): [string, string] => [client, clientTitle(overview, client)]);
  return (
    <>
      <ProjectFilter choices={choices} />
      <Filter name="client" label="Client" choices={[["", "All clients"], ...clients]} />
      {choices && overview.team_user !== null && <OriginFilters {...choices} />}
    </>
  );
}

/** These names of the address, as a query for the API. */
export const filtersIn = (address: URL, ...more: string[]) =>
  Object.fromEntries(
    ["project", "client", "user", "host", ...more]
      .map((name) => [name, address.searchParams.get(name)]),
  );
