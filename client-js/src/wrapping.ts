/** Hooks an Anthropic or OpenAI client at `request`, which every call, stream helper and tool runner goes through. */

import type { Begin, Watcher } from "./calls.js";
import { harmless } from "./faults.js";
import { asText, field, isObject, type Json } from "./json.js";
import { type ApiPromise, type Attempt, Reply } from "./reply.js";
import { sellerOf } from "./sellers.js";

// Shared by every copy of this package in a process, so that a client is hooked once.
const SETTINGS = Symbol.for("cachemeter.settings");
// On a request's options, which the SDKs copy as they pass them on.
const REPLY = Symbol.for("cachemeter.reply");
const SDKS = "@anthropic-ai/sdk 0.52 or later, or of openai 5 or later";
const FORMS: [RegExp, string][] = [
  [/\/v1\/messages$/, "messages"],
  [/\/completions$/, "chat"],
  [/\/responses(\/compact)?$/, "responses"],
];
const STORED_RESPONSE = /\/responses\/resp[^/]+(\/cancel)?$/;

interface Settings {
  watcher: Watcher;
  askForUsage: boolean;
}

interface Options {
  method: string;
  path: string;
  body?: unknown;
  headers?: unknown;
  [REPLY]?: Reply;
}

interface Client {
  baseURL?: string;
  region?: string;
  request(options: Options | Promise<Options>, ...rest: unknown[]): ApiPromise;
  makeRequest(options: Options | Promise<Options>, ...rest: unknown[]): Promise<Attempt>;
  withOptions(...options: unknown[]): Client;
  [SETTINGS]?: Settings;
}

export function instrument(given: unknown, settings: Settings): void {
  if (["request", "makeRequest", "withOptions"].some((name) => typeof field(given, name) !== "function")) {
    throw new TypeError(`wrap() takes a client of ${SDKS}. For anything else, use middleware() or record().`);
  }
  const client = given as Client;
  const hooked = client[SETTINGS];
  if (hooked) {
    Object.assign(hooked, settings);
  } else {
    addHooks(client, { ...settings });
  }
}

function addHooks(client: Client, settings: Settings): void {
  const { request, makeRequest, withOptions } = client;
  const hooks: Pick<Client, "request" | "makeRequest" | "withOptions"> = {
    request(given, ...rest) {
      const begin = settings.watcher();
      const reply = new Reply();
      const prepared = Promise.resolve(given).then((options) => {
        return harmless("watch a call", () => observe(client, options, reply, begin, settings)) ?? options;
      });
      const promise = request.call(this, prepared, ...rest);
      harmless("watch a call", () => reply.watch(promise));
      return promise;
    },

    // This sees the headers come without handling the promise, which would hide an ignored rejection.
    async makeRequest(given, ...rest) {
      const [, retryOf] = rest;
      const reply = retryOf ? undefined : (await given)[REPLY];
      const attempt = await makeRequest.call(this, given, ...rest);
      harmless("watch a call", () => reply?.answered(attempt));
      return attempt;
    },

    withOptions(...options) {
      const copy = withOptions.apply(this, options);
      instrument(copy, settings);
      return copy;
    },
  };
  for (const [name, value] of Object.entries(hooks)) {
    Object.defineProperty(client, name, { value, writable: true, configurable: true });
  }
  Object.defineProperty(client, SETTINGS, { value: settings });
}

/** The options to send, if this is a call to a model. */
function observe(
  client: Client,
  options: Options,
  reply: Reply,
  begin: Begin,
  settings: Settings,
): Options | undefined {
  const [path = ""] = options.path.split("?");
  const method = options.method.toLowerCase();
  const route = { name: client.constructor.name, url: client.baseURL, region: client.region };
  if (STORED_RESPONSE.test(path) && method !== "delete") {
    reply.observation = begin({ implied: sellerOf({ ...route, model: undefined }) });
    reply.observation.isFetched = true;
    return { ...options, [REPLY]: reply };
  }
  const [, form] = FORMS.find(([pattern]) => pattern.test(path)) ?? [];
  const { body } = options;
  if (method !== "post" || !form || !isObject(body)) {
    return undefined;
  }
  const implied = sellerOf({ ...route, model: body.model });
  if (path.endsWith("/compact")) {
    implied.model = asText(body.model); // its response names no model
  }
  const repeating = { canBeRepeated: form === "messages", betas: betasIn(options.headers) };
  reply.observation = begin({ request: { body, form }, implied, ...repeating });
  // A Chat stream reports usage only if asked. From a raw response we could not hide that chunk.
  if (settings.askForUsage && path.endsWith("/chat/completions") && lacksUsage(body) && !reply.isRaw) {
    reply.hidesUsage = true;
    const streamOptions = { ...(body.stream_options as Json | undefined), include_usage: true };
    return { ...options, body: { ...body, stream_options: streamOptions }, [REPLY]: reply };
  }
  return { ...options, [REPLY]: reply };
}

function lacksUsage(body: Json): boolean {
  return body.stream === true && !field(body.stream_options, "include_usage");
}

/** The SDKs keep a request's headers under `values`. */
function betasIn(headers: unknown): string | undefined {
  const values = field(headers, "values") as Partial<Headers> | undefined;
  return asText(values?.get?.("anthropic-beta"));
}
