export default function (pi) {
  let requestFollows = false;

  // Resolves to a message for the agent, if there is one.
  const hook = async (event, ctx) => {
    const { toUser, toAgent } = await ask({
      hook_event_name: event.type,
      session_id: ctx.sessionManager.getSessionId(),
      transcript_path: ctx.sessionManager.getSessionFile(),
      cwd: ctx.cwd,
      model: ctx.model?.id,
      context_window: { context_window_size: ctx.model?.contextWindow },
    });
    if (toUser) ctx.ui.notify(toUser, "warning");
    return toAgent ? { customType: "ctxwatch", content: toAgent, display: false } : undefined;
  };
  const tell = (message, options) => void (message && pi.sendMessage(message, options));
  // pi would show an error, such as that the session was replaced while the hook ran.
  const on = (name, handler) => pi.on(name, (event, ctx) => handler(event, ctx).catch(() => {}));

  on("before_agent_start", async (event, ctx) => ({ message: await hook(event, ctx) }));
  on("turn_end", async (event, ctx) => {
    requestFollows = event.toolResults.length > 0 && !ctx.signal?.aborted;
    if (requestFollows) tell(await hook(event, ctx), { triggerTurn: false });
  });
  on("agent_end", async () => void (requestFollows = false));
  // Steering would start an agent that has finished. Then the handoff waits for the next prompt.
  on("session_compact", async (event, ctx) => {
    if (requestFollows || event.willRetry) tell(await hook(event, ctx), { deliverAs: "steer" });
  });
  on("agent_settled", async (event, ctx) => void (await hook(event, ctx)));
}
