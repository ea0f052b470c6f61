/** Puts cache markers on an Anthropic request. */

import { listed } from "./fingerprints/forms.js";
import { markerOf, markersIn } from "./fingerprints/prompt.js";
import type { Json } from "./json.js";

const MOST_MARKERS = 4;
const UNMARKABLE: unknown[] = ["thinking", "redacted_thinking"];

export interface MarkerOptions {
  ttl?: "5m" | "1h";
  /** Becomes a last system block. */
  memory?: string | undefined;
  history?: boolean;
}

/**
 * A copy of the request with its last tool, system prompt, memory and, if asked, history marked.
 * Markers that are already there stay, and count toward the limit.
 */
export function withCacheMarkers<const Request extends object>(
  request: Request,
  options?: MarkerOptions,
): Marked<Request>;
export function withCacheMarkers(request: object, { ttl = "5m", memory, history = false }: MarkerOptions = {}): Json {
  if (ttl !== "5m" && ttl !== "1h") {
    throw new RangeError(`ttl must be "5m" or "1h", not ${JSON.stringify(ttl)}`);
  }
  const result: Json = { ...request };
  const tools = copied(result.tools);
  const system = copied(result.system);
  const remembered = copied(memory);
  const messages = listed(result.messages);
  const contents = messages.map((message) => copied(message.content));
  const lastContent = history && !markerOf(result) ? (contents.at(-1) ?? []) : [];

  // In prompt order. A marker on the request itself stands for one on the last block.
  const blocks = [...tools, ...system, ...remembered, ...contents.flat(), result];
  // By worth: a later marker covers all before it, and the tools alone are the least likely to be needed.
  for (const part of [lastContent, system, remembered, tools]) {
    const block = part.findLast(isMarkable);
    if (block && !part.some(markerOf) && blocks.flatMap(markersIn).length < MOST_MARKERS) {
      const isLong = allowedTtl(blocks, block, ttl) === "1h";
      block.cache_control = isLong ? { type: "ephemeral", ttl: "1h" } : { type: "ephemeral" };
    }
  }

  if (tools.length > 0) {
    result.tools = tools;
  }
  if (system.length + remembered.length > 0) {
    result.system = [...system, ...remembered];
  }
  if (lastContent.length > 0) {
    result.messages = [...messages.slice(0, -1), { ...messages.at(-1), content: lastContent }];
  }
  return result;
}

/** The request's own type, with its literals kept and its arrays writable, as the SDK's types want them. */
type Marked<Value> = Value extends string | ((...parameters: never[]) => unknown)
  ? Value
  : { -readonly [Key in keyof Value]: Marked<Value[Key]> };

function copied(value: unknown): Json[] {
  return listed(value).map((block) => ({ ...block }));
}

/** A deferred tool is not in the prompt, and Anthropic refuses a marker on it. */
function isMarkable(block: Json): boolean {
  return !UNMARKABLE.includes(block.type) && block.text !== "" && block.defer_loading !== true;
}

/** Every 1h marker must come before every 5m one. */
function allowedTtl(blocks: Json[], block: Json, wanted: string): string {
  const ttlsIn = (side: Json[]) => side.flatMap(markersIn).map((marker) => marker.ttl ?? "5m");
  const position = blocks.indexOf(block);
  if (ttlsIn(blocks.slice(position + 1)).includes("1h")) {
    return "1h";
  }
  return ttlsIn(blocks.slice(0, position + 1)).includes("5m") ? "5m" : wanted;
}
