import { useEffect, useState } from "preact/hooks";
import { type ApiError, call } from "./api.ts";
import type { Overview } from "./shapes.ts";

export type Link = "connecting" | "live" | "lost" | "locked";

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 2000;

/** Each message is the whole present state, so a reconnection needs no catch-up. */
export function useLive(): { overview?: Overview; link: Link } {
  const [overview, setOverview] = useState<Overview>();
  const [link, setLink] = useState<Link>("connecting");
  useEffect(() => {
    let wait = FIRST_RETRY_MS;
    const connect = () => {
      const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/v1/live`);
      socket.onmessage = (message) => {
        wait = FIRST_RETRY_MS;
        setOverview(JSON.parse(message.data));
        setLink("live");
      };
      socket.onclose = async () => {
        setLink((was) => was === "live" ? "lost" : was);
        // A socket does not say why it was refused.
        const status = await call("/filters").then(() => 200, (error: ApiError) => error.status);
        setLink(status === 401 ? "locked" : "lost");
        if (status !== 401) setTimeout(connect, wait = Math.min(2 * wait, LONGEST_RETRY_MS));
      };
    };
    connect();
  }, []);
  return { overview, link };
}

/** Re-renders the component periodically, so that relative times stay current. */
export function useClock(everyMs = 5000) {
  const [, setNow] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
}
