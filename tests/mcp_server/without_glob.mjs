// The conformance suite imports fs.globSync, which came with Node 22. Its server scenarios never
// call it, so on an older Node this gives it an "fs" that has the name.
import fs from "node:fs";
import { register } from "node:module";

const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const patched = asModule(`export * from "node:fs"; export { default } from "node:fs";
  export function globSync() { throw new Error("fs.globSync needs Node 22"); }`);

if (!fs.globSync) {
  register(asModule(`export const resolve = (name, context, next) =>
    name === "fs" ? { url: ${JSON.stringify(patched)}, shortCircuit: true } : next(name, context);`));
}
