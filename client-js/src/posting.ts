/** One request to the server, and what its answer means for the batch. */

import { typeOf } from "./faults.js";
import { field } from "./json.js";
import { unref } from "./runtime.js";

export interface Destination {
  url: string;
  key: string;
}

export type Answer =
  | { kind: "stored"; rejections: Map<number, string> }
  | { kind: "refused"; reason: string; isTooLarge: boolean }
  | { kind: "retry"; afterMs: number }
  | { kind: "unreachable" };

const TOO_LARGE = 413;
const NOT_IMPLEMENTED = 501;
const LONGEST_EXPLANATION = 300;

export async function post(to: Destination, json: string, stop: AbortController, timeoutMs: number): Promise<Answer> {
  const timer = setTimeout(() => stop.abort(), timeoutMs);
  unref(timer);
  try {
    const headers: Record<string, string> = { Authorization: `Bearer ${to.key}`, "Content-Type": "application/json" };
    let body: string | ArrayBuffer = json;
    if (typeof CompressionStream === "function") {
      body = await new Response(new Response(json).body?.pipeThrough(new CompressionStream("gzip"))).arrayBuffer();
      headers["Content-Encoding"] = "gzip";
    }
    const response = await fetch(`${to.url}/api/v1/usage`, { method: "POST", headers, body, signal: stop.signal });
    return read(to, response, await response.text());
  } catch {
    return { kind: "unreachable" };
  } finally {
    clearTimeout(timer);
  }
}

function read(to: Destination, { ok, status, headers }: Response, text: string): Answer {
  // 501 says that the server is not Cachemeter.
  if (status === 408 || status === 429 || (status >= 500 && status !== NOT_IMPLEMENTED)) {
    return { kind: "retry", afterMs: retryAfterMs(headers.get("Retry-After") ?? "") };
  }
  if (!ok) {
    const reason = `the server answered ${status} ${text.slice(0, LONGEST_EXPLANATION)}`;
    return { kind: "refused", reason, isTooLarge: status === TOO_LARGE };
  }
  try {
    return { kind: "stored", rejections: rejectionsIn(text) };
  } catch (error) {
    const reason = `${to.url} did not answer as Cachemeter does (${typeOf(error)})`;
    return { kind: "refused", reason, isTooLarge: false };
  }
}

function rejectionsIn(text: string): Map<number, string> {
  const rejected = field(JSON.parse(text), "rejected");
  if (!Array.isArray(rejected)) {
    throw new TypeError("The answer has no list of rejections.");
  }
  return new Map(rejected.map((entry) => [Number(field(entry, "index") ?? 0), String(field(entry, "error"))]));
}

/** The header is a number of seconds, or a date. */
function retryAfterMs(header: string): number {
  if (/^\d+(\.\d+)?$/.test(header)) {
    return Number(header) * 1000;
  }
  return Math.max(Date.parse(header) - Date.now(), 0) || 0;
}
