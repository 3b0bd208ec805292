import { Heading } from "../parts/basics.tsx";
import { useTitle } from "../router.ts";

export function NotFound() {
  useTitle("No such page");
  return (
    <>
      <Heading title="No such page" note="The dashboard has nothing at this address" />
      <section class="card empty">
        <a class="button" href="/">Show the live runs</a>
      </section>
    </>
  );
}
