/** A message from the server, which puts commands between backticks. */
export function Prose({ text }: { text: string }) {
  return <>{text.split("`").map((piece, at) => at % 2 ? <code key={at}>{piece}</code> : piece)}</>;
}
