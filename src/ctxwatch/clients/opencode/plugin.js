export const Ctxwatch = async ({ client, directory }) => {
  const models = new Map(); // by session, that of its latest request
  const summarising = new Set();
  const asking = new Map(); // the questions and prompts for permission that are open, to their sessions
  let compaction;

  const hook = async (event, session) => {
    const { id, limit } = models.get(session) ?? {};
    const told = { hook_event_name: event, session_id: session, cwd: directory };
    const { toUser, toAgent } = await ask({ ...told, model: id, limit, compaction });
    if (toUser) client.tui.showToast({ body: { message: toUser, variant: "warning" } }).catch(() => {});
    return toAgent;
  };

  // A note goes at the very end of the request, which keeps the prompt cache warm.
  const withNote = (messages, text) => {
    const call = messages.at(-1).parts.findLast((part) => part.type === "tool");
    const field = { completed: "output", error: "error" }[call?.state.status];
    if (field) {
      const { metadata } = call.state;
      call.state[field] += `\n\n${text}`;
      call.state.metadata = { ...metadata, ctxwatch: `${metadata?.ctxwatch ?? ""}\n\n${text}` };
      return call;
    }
    const { info, parts } = messages.findLast((message) => message.info.role === "user");
    const id = `${parts.at(-1).id}z`; // parts are ordered by id
    parts.push({ id, sessionID: info.sessionID, messageID: info.id, type: "text", text, synthetic: true });
    return parts.at(-1);
  };

  const beforeRequest = async (_, { messages }) => {
    if (!messages.length) return summarising.clear();
    const { sessionID, role } = messages.at(-1).info;
    if (summarising.delete(sessionID)) return;
    const text = await hook(role === "user" ? "Prompt" : "AfterTools", sessionID);
    if (!text) return;
    // OpenCode saves the part, so that later requests carry it too. A plugin's client lacks this route.
    const part = withNote(messages, text);
    const url = `/session/${sessionID}/message/${part.messageID}/part/${part.id}`;
    const headers = { "Content-Type": "application/json" };
    await client._client.patch({ url, headers, body: part, signal: AbortSignal.timeout(HOOK.timeout_ms) });
  };

  let reported = Promise.resolve(); // one at a time, so that the latest state is told last
  const onEvent = ({ event: { type, properties } }) => {
    const { id, requestID, sessionID } = properties;
    if (type === "session.idle") asking.forEach((of, id) => of === sessionID && asking.delete(id));
    else if (/^(permission|question)\.asked$/.test(type)) asking.set(id, sessionID);
    else if (!asking.delete(requestID)) return;
    const state = () => ([...asking.values()].includes(sessionID) ? "Asking" : "Answered");
    reported = reported.then(() => hook(type === "session.idle" ? "Idle" : state(), sessionID)).catch(() => {});
  };

  const hooks = {
    config: (config) => (compaction = config.compaction),
    "chat.params": ({ sessionID, agent, model }) => {
      if (agent !== "title" && agent !== "compaction") models.set(sessionID, model);
    },
    "experimental.chat.messages.transform": beforeRequest,
    "experimental.session.compacting": async ({ sessionID }, { context }) => {
      const text = await hook("Compacting", sessionID);
      if (text) context.push(text);
      summarising.add(sessionID); // the next messages to pass are the summariser's
    },
    event: onEvent,
  };
  // An error in a hook would end the agent's turn.
  const guarded = (run) => async (...given) => {
    try {
      await run(...given);
    } catch {}
  };
  return Object.fromEntries(Object.entries(hooks).map(([name, run]) => [name, guarded(run)]));
};
