import { setQuery } from "../router.ts";
import type { Overview, Run } from "../shapes.ts";

/** Who recorded a run, where that is worth saying: in a team's store. */
export const originOf = (overview: Overview, run: Run) =>
  overview.team_user === null ? "" : `${run.user}@${run.host}`;

/** The filters `user` and `host` of the page's address. */
export function OriginFilters(
  { address, users, hosts }: { address: URL; users: string[]; hosts: string[] },
) {
  const filter = (name: string, title: string, choices: string[]) => {
    const chosen = address.searchParams.get(name) ?? "";
    return (
      <select
        aria-label={title}
        value={chosen}
        onChange={(change) => setQuery({ [name]: change.currentTarget.value, page: null })}
      >
        <option value="">All {name}s</option>
        {[...new Set([...choices, chosen])].filter(Boolean).sort().map((each) => (
          <option key={each} value={each}>{each}</option>
        ))}
      </select>
    );
  };
  return <>{filter("user", "User", users)}{filter("host", "Host", hosts)}</>;
}
