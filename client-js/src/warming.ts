/** Calls that are made only for the cache. Anthropic answers `max_tokens: 0` with no output. */

import { logFault, warnOnce } from "./faults.js";
import type { Fields } from "./fields.js";
import type { Description } from "./fingerprints/linking.js";
import type { Prompt } from "./fingerprints/prompt.js";
import { asList, field, type Json } from "./json.js";
import { type Timer, unref } from "./runtime.js";

const FIVE_MINUTES_MS = 300_000;
const ONE_HOUR_MS = 3_600_000;
const PING_AFTER = 0.9;
const MOST_PROMPTS = 200;
const PLACEHOLDER = [{ role: "user", content: "." }];

/** An Anthropic client. */
export interface Warmable {
  messages: { create(body: never, options?: never): PromiseLike<unknown> };
}

/** Everything else stays as it is, since other settings are part of what is cached. */
export function sendPing(client: Warmable, request: Json, options: object = {}): PromiseLike<unknown> {
  const obstacle = obstacleToWarming(request);
  if (obstacle) {
    throw new RangeError(`Anthropic cannot warm the cache for a request with ${obstacle}.`);
  }
  const { stream: _, betas, ...rest } = request;
  const messages = asList(rest.messages).length > 0 ? rest.messages : PLACEHOLDER;
  const headers = betas ? { "anthropic-beta": String(betas) } : {};
  return client.messages.create({ ...rest, messages, max_tokens: 0 } as never, { headers, ...options } as never);
}

function obstacleToWarming(request: Json): string | undefined {
  const choice = field(request.tool_choice, "type");
  if (field(request.thinking, "type") === "enabled") {
    return "thinking enabled";
  }
  if (choice === "any" || choice === "tool") {
    return "a forced tool";
  }
  return field(request.output_config, "format") ? "structured output" : undefined;
}

interface Idle {
  // As JSON, so that the app may change its own.
  request: string;
  fields: Fields;
  intervalMs: number;
  pings: number;
  timer?: Timer;
}

/** Repeats each recent prompt just before its cache expires, at most `maxPings` times in a row. */
export class KeepWarm {
  #idle = new Map<string, Idle>();
  #isStopped = false;
  #maxPings: Promise<number>;

  constructor(
    private readonly ping: (request: Json, fields: Fields) => PromiseLike<unknown>,
    maxPings: Promise<number>,
    private readonly everyMs: number | undefined,
  ) {
    this.#maxPings = maxPings.catch((error) => {
      warnOnce(`Keep-warm is off: ${error}. Pass maxPings, or use a key that can read.`);
      return 0;
    });
    void this.#maxPings.then((most) => most > 0 || this.stop());
  }

  stop(): void {
    this.#isStopped = true;
    for (const idle of this.#idle.values()) {
      clearTimeout(idle.timer);
    }
    this.#idle.clear();
  }

  /** @internal */
  note(prompt: Prompt, betas: string | undefined, fields: Fields, described: Promise<Description | undefined>): void {
    if (this.#isStopped || prompt.markers.length === 0 || obstacleToWarming(prompt.request)) {
      return;
    }
    // If only the shared prefix is cached, one ping serves all threads.
    const isShared = prompt.historyMarkers.length === 0;
    const { model, messages } = prompt.request;
    const request = JSON.stringify({ ...prompt.request, betas, messages: isShared ? PLACEHOLDER : messages });
    const intervalMs = this.everyMs ?? (fields.ttl === "1h" ? ONE_HOUR_MS : FIVE_MINUTES_MS) * PING_AFTER;
    const { app, release, tags, user, agent } = fields;
    void described.then((description) => {
      const thread = isShared ? {} : { conversation: description?.conversation, agent };
      const fixed = description?.segments.filter((segment) => segment.name !== "history") ?? [];
      const key = JSON.stringify(isShared ? [model, ...fixed.map((segment) => segment.hash)] : thread);
      this.#keep(key, { request, fields: { app, release, tags, user, ...thread }, intervalMs, pings: 0 });
    });
  }

  #keep(key: string, idle: Idle): void {
    if (this.#isStopped || (!this.#idle.has(key) && this.#idle.size >= MOST_PROMPTS)) {
      return;
    }
    clearTimeout(this.#idle.get(key)?.timer);
    this.#idle.set(key, idle);
    idle.timer = setTimeout(() => void this.#pingDue(key, idle), idle.intervalMs);
    unref(idle.timer);
  }

  async #pingDue(key: string, idle: Idle): Promise<void> {
    const most = await this.#maxPings;
    if (this.#idle.get(key) !== idle) {
      return;
    }
    idle.pings += 1;
    if (idle.pings < most) {
      this.#keep(key, idle);
    } else {
      this.#idle.delete(key);
    }
    try {
      await this.ping(JSON.parse(idle.request), idle.fields);
    } catch (error) {
      logFault("send a keep-warm call", error);
    }
  }
}
