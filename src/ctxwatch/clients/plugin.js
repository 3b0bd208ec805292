import { execFile } from "node:child_process";

// Runs `ctxwatch hook`. The answer is empty if that is gone, fails or takes too long.
const ask = (payload) =>
  new Promise((resolve) => {
    const [program, ...words] = HOOK.command;
    const env = { ...process.env, ...HOOK.env };
    const options = { env, timeout: HOOK.timeout_ms, killSignal: "SIGKILL", windowsHide: true };
    const child = execFile(program, words, options, (_, printed) => resolve(printed));
    child.stdin.on("error", () => {}).end(JSON.stringify(payload));
  })
    .then(JSON.parse)
    .then((said) => ({ toUser: said.systemMessage, toAgent: said.hookSpecificOutput?.additionalContext }))
    .catch(() => ({}));
