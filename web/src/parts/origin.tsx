import type { Overview, Run } from "../shapes.ts";

/** Who recorded a run, where that is worth saying: in a team's store. */
export const originOf = (overview: Overview, run: Run) =>
  overview.team_user === null ? "" : `${run.user}@${run.host}`;
