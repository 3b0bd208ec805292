import type { Overview } from "../shapes.ts";

export interface PageProps {
  overview: Overview;
  address: URL;
}

export const clientTitle = (overview: Overview, client: string) =>
  overview.client_titles[client] ?? client;
