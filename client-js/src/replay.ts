import { field } from "./json.js";
import type { Destination } from "./posting.js";
import { unref } from "./runtime.js";

const THIRTY_DAYS_MS = 30 * 86_400_000;
const POLL_MS = 1000;
// A request keeps the process alive.
const BACKGROUND_TIMEOUT_MS = 5000;
const STILL_RUNNING = 202;

/** By replay of the app's last 30 days. 0 if keeping warm is not its best policy. */
export async function lookUpPings(
  to: Destination,
  app: string,
  timeoutMs: number,
  isBackground = false,
): Promise<number> {
  const from = new Date(Date.now() - THIRTY_DAYS_MS).toISOString().slice(0, 10);
  const url = `${to.url}/api/v1/replay?${new URLSearchParams({ app, from })}`;
  const deadline = Date.now() + timeoutMs;
  while (Date.now() < deadline) {
    const headers = { Authorization: `Bearer ${to.key}` };
    const response = await fetch(url, {
      headers,
      signal: AbortSignal.timeout(isBackground ? BACKGROUND_TIMEOUT_MS : timeoutMs),
    });
    const text = await response.text();
    if (!response.ok) {
      throw new Error(`the server answered ${response.status}`);
    }
    if (response.status !== STILL_RUNNING) {
      const answer: unknown = JSON.parse(text);
      return field(answer, "best") === "keep_warm" ? Number(field(answer, "policies", "keep_warm", "max_pings")) : 0;
    }
    await new Promise((resolve) => {
      const timer = setTimeout(resolve, POLL_MS);
      if (isBackground) {
        unref(timer);
      }
    });
  }
  throw new Error("the replay is still running");
}
