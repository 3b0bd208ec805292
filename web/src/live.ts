/** The socket that brings the overview, and whether the server still answers. */
import { useEffect, useState } from "preact/hooks";
import { type ApiError, call, reloadAll } from "./api.ts";
import type { Overview } from "./shapes.ts";

export type Link = "connecting" | "live" | "lost" | "locked";

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 2000;
// Silence is counted in beats, not by the clock, since a hidden tab's timers are slowed down.
const BEAT_MS = 1000;
const BEATS_UNTIL_LOST = 4;
const BEATS_UNTIL_RECONNECT = 15;

let state: { overview?: Overview; link: Link } = { link: "connecting" };

function update(link: Link, overview = state.overview) {
  if (link === state.link && overview === state.overview) return;
  const isBack = link === "live" && state.link === "lost";
  state = { overview, link };
  dispatchEvent(new Event("live"));
  if (isBack) reloadAll();
}

/** Each overview is the whole present state, so a reconnection needs no catch-up. */
export function connect(wait = FIRST_RETRY_MS) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/v1/live`);
  let heart: ReturnType<typeof setInterval> | undefined, silentBeats = 0;
  const beat = () => {
    if (++silentBeats >= BEATS_UNTIL_RECONNECT) return reconnect();
    if (silentBeats >= BEATS_UNTIL_LOST) update("lost");
    if (silentBeats === 1 && socket.readyState === socket.OPEN) socket.send("ping");
  };
  const reconnect = async () => {
    clearInterval(heart);
    socket.onmessage = socket.onclose = null;
    socket.close();
    if (state.link === "live") update("lost");
    // A socket does not say why it was refused.
    const status = await call("/filters").then(() => 200, (error: ApiError) => error.status);
    update(status === 401 ? "locked" : "lost");
    if (status !== 401) setTimeout(() => connect(Math.min(2 * wait, LONGEST_RETRY_MS)), wait);
  };
  socket.onmessage = ({ data }) => {
    wait = FIRST_RETRY_MS;
    silentBeats = 0;
    heart ??= setInterval(beat, BEAT_MS);
    update("live", data === "pong" ? undefined : JSON.parse(data));
  };
  socket.onclose = reconnect;
}

export function useLive() {
  const [, setSeen] = useState(state);
  useEffect(() => {
    const follow = () => setSeen(state);
    follow();
    addEventListener("live", follow);
    return () => removeEventListener("live", follow);
  }, []);
  return state;
}

/** Re-renders the component periodically, so that relative times stay current. */
export function useClock(everyMs = 5000) {
  const [, setNow] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
}
