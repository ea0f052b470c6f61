import { type Middleware, middlewareFor } from "./ai-sdk/middleware.js";
import { stepsOf } from "./ai-sdk/steps.js";
import type { Begin, Call } from "./calls.js";
import { fieldsOf, withFields } from "./context.js";
import { hasPlaceholderOutput, hasTime, isBatchResult, responseCounts } from "./counts.js";
import { harmless } from "./faults.js";
import { type Fields, merged } from "./fields.js";
import { Fingerprints, type Link } from "./fingerprints/linking.js";
import { Prompt } from "./fingerprints/prompt.js";
import { snapshotOf } from "./fingerprints/snapshot.js";
import { field, type Json } from "./json.js";
import { Observation } from "./observation.js";
import { Outbox } from "./outbox.js";
import type { Destination } from "./posting.js";
import { lookUpPings } from "./replay.js";
import { setting } from "./runtime.js";
import { KeepWarm, sendPing, type Warmable } from "./warming.js";
import { instrument } from "./wrapping.js";

const REPLAY_TIMEOUT_MS = 60_000;

/** Any field, such as `app`, `release` or `tags`, goes with every record. */
export interface MeterOptions extends Fields {
  /** Default: CACHEMETER_URL. */
  url?: string | undefined;
  /** Default: CACHEMETER_KEY. */
  key?: string | undefined;
  /** The key of fingerprints. Default: CACHEMETER_HASH_KEY, or else the API key. */
  hashKey?: string | undefined;
  /** Sends tools' names, so that a miss can name the tool that changed. Default: CACHEMETER_TOOL_NAMES. */
  toolNames?: boolean | undefined;
  /** Records beyond this many are dropped while the server is away. Default: 10,000. */
  maxQueued?: number | undefined;
}

/** Records model calls. */
export class Meter {
  readonly #to: Destination;
  readonly #defaults: Fields;
  readonly #fingerprints: Fingerprints;
  readonly #outbox: Outbox;
  #keeper: KeepWarm | undefined;

  constructor({ url, key, hashKey, toolNames, maxQueued = 10_000, ...fields }: MeterOptions = {}) {
    this.#to = destination(url || setting("CACHEMETER_URL"), key || setting("CACHEMETER_KEY"));
    this.#defaults = merged({}, fields);
    const sendsNames = toolNames ?? /^\s*(true|1)\s*$/i.test(setting("CACHEMETER_TOOL_NAMES") ?? "");
    this.#fingerprints = new Fingerprints(hashKey || setting("CACHEMETER_HASH_KEY") || this.#to.key, sendsNames);
    this.#outbox = new Outbox(this.#to, maxQueued);
  }

  /** Records that could not be delivered, or that the server refused. */
  get dropped(): number {
    return this.#outbox.losses.dropped;
  }

  /** Calls that have no record, because their usage never came. */
  get unmeasured(): number {
    return this.#outbox.losses.unmeasured;
  }

  /** Records every call of this Anthropic or OpenAI client and of its copies. Returns the same client. */
  wrap<Client extends object>(client: Client, { askForUsage = true }: { askForUsage?: boolean } = {}): Client {
    instrument(client, { watcher: () => this.#watcher(), askForUsage });
    return client;
  }

  /** For the AI SDK's `wrapLanguageModel`. The fields go with each of that model's calls. */
  middleware(fields: Fields = {}): Middleware {
    const own = merged({}, fields);
    return middlewareFor(() => this.#watcher(own));
  }

  /** Adds fields to the calls made inside the function, and returns what it returns. */
  context<Result>(fields: Fields, action: () => Result): Result {
    return withFields(this, merged(this.#fields(), fields), action);
  }

  /** Takes an SDK's response, a usage block, the array of a stream's events, or the AI SDK's result or step. */
  record(response: unknown, fields: Fields = {}): void {
    const steps = harmless("read a response", () => stepsOf(response));
    for (const call of steps ?? [response]) {
      this.#outbox.add(() => recordOf(call, merged(this.#fields(), fields)));
    }
  }

  /**
   * Waits until everything so far has been sent. It never rejects.
   * False if time ran out, or if a record has been dropped since the last flush.
   */
  flush(timeoutMs = 10_000): Promise<boolean> {
    return this.#outbox.flush(timeoutMs);
  }

  /**
   * Fills the cache with a marked request's prefix, through a wrapped Anthropic client. `options` are the SDK's.
   * Returns the tokens written: 0 if it was warm already, or too short to cache.
   */
  async warmUp(client: Warmable, request: object, options?: object): Promise<number> {
    const response = await this.context({ kind: "warmup" }, () => sendPing(client, { ...request }, options));
    return Number(field(response, "usage", "cache_creation_input_tokens") ?? 0);
  }

  /** From now on, pings idle prompts through this wrapped Anthropic client. By default, as often as replay advises. */
  keepWarm(client: Warmable, { maxPings, everyMs }: { maxPings?: number; everyMs?: number } = {}): KeepWarm {
    const ping = (request: Json, fields: Fields) => {
      // Not `context`: a timer inherits the context of the call that set it.
      const own = merged(this.#defaults, { ...fields, kind: "keep_warm" });
      return withFields(this, own, () => sendPing(client, request));
    };
    const most = maxPings ?? lookUpPings(this.#to, this.#fields().app ?? "default", REPLAY_TIMEOUT_MS, true);
    this.#keeper?.stop();
    this.#keeper = new KeepWarm(ping, Promise.resolve(most), everyMs);
    return this.#keeper;
  }

  /** By replay of the app's last 30 days. 0 if keeping warm is not its best policy. */
  recommendedPings(timeoutMs = REPLAY_TIMEOUT_MS): Promise<number> {
    return lookUpPings(this.#to, this.#fields().app ?? "default", timeoutMs);
  }

  #fields(): Fields {
    return fieldsOf(this) ?? this.#defaults;
  }

  #watcher(own: Fields = {}): Begin {
    const fields = merged(this.#fields(), own);
    return (call) => this.#begin(call, merged(call.implied, fields));
  }

  #begin(call: Call, fields: Fields): Observation {
    // Counts are still worth having without fingerprints.
    const link = harmless("read a prompt", () => this.#link(call, fields));
    const described = Promise.resolve(link?.described);
    const outbox = this.#outbox;
    const finished = (record: Json | undefined) => {
      if (!record) {
        outbox.losses.addUnmeasured();
        return;
      }
      outbox.expect(described.then((description) => outbox.add(() => ({ ...record, ...description }))));
    };
    // A flush that waits for the response has to wait for the fingerprints too.
    const waiting = (work: Promise<unknown>) => outbox.expect(work.then(() => described));
    return new Observation(fields, { ...link, finished, waiting }, call.began);
  }

  /** Also gives the fields the request's TTL. */
  #link({ request, canBeRepeated, betas }: Call, fields: Fields): Link | undefined {
    if (!request) {
      return undefined;
    }
    const prompt = new Prompt(request.body, request.form);
    fields.ttl ??= prompt.ttl();
    const link = this.#fingerprints.link(snapshotOf(prompt), fields);
    if (canBeRepeated && !fields.kind) {
      this.#keeper?.note(prompt, betas, fields, link.described);
    }
    return link;
  }
}

function recordOf(response: unknown, fields: Fields): Json {
  const counts = responseCounts(response);
  const implied: Fields = {
    timestamp: hasTime(counts) ? undefined : Date.now() / 1000,
    service_tier: isBatchResult(response) ? "batch" : undefined,
    unfinished: hasPlaceholderOutput(response) || undefined,
  };
  return { ...merged(implied, fields), response: counts };
}

function destination(url = "", given = ""): Destination {
  const key = given.trim();
  // `fetch` refuses a URL with a password, and a header with other characters.
  if (!/^https?:\/\/[^/@\s]+(\/\S*)?$/.test(url) || !/^[!-~]+$/.test(key)) {
    throw new TypeError("Meter needs an http(s) url and a key, or CACHEMETER_URL and CACHEMETER_KEY.");
  }
  return { url: url.replace(/(?<!\/)\/+$/, ""), key };
}
