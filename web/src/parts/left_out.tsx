/** What a cost does not include. Folded, since it is long and seldom changes. */
export function LeftOut({ items }: { items: string[] }) {
  if (!items.length) return null;
  return (
    <details class="left-out">
      <summary>What the cost does not include</summary>
      <ul>{items.map((item) => <li key={item}>{item}</li>)}</ul>
    </details>
  );
}
