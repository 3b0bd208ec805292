import { useTitle } from "../router.ts";

export function NotFound() {
  useTitle("No such page");
  return (
    <section class="card empty">
      <h1>No such page</h1>
      <p class="muted">
        <a href="/">Now</a> shows the live runs, and <a href="/history">History</a> lists them all.
      </p>
    </section>
  );
}
