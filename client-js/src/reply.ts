/** Reads an SDK's reply as the app does. The app gets the SDK's own promise, response and stream. */

import { harmless } from "./faults.js";
import { asList, asText, field, isObject } from "./json.js";
import type { Observation } from "./observation.js";
import { eventReader, tapped } from "./streams.js";

export interface Attempt {
  response: Response;
  controller: AbortController;
  options: { stream?: boolean };
}

type Transform = (data: unknown, attempt: Attempt) => unknown;

/** It reads the response only once it is awaited. Helpers such as `parse` derive others from it. */
export interface ApiPromise {
  parsedPromise?: unknown;
  parseResponse(client: unknown, attempt: Attempt): unknown;
  _thenUnwrap(transform: Transform): ApiPromise;
  asResponse(): Promise<Response>;
}

/** `tee`, `toReadableStream` and the stream helpers all read through `iterator`. */
interface Stream {
  iterator(): AsyncIterator<unknown>;
}

// Some versions of Node cancel a response's body when its clone is collected.
const clones = new WeakMap<Response, Response>();

export class Reply {
  /** Only for a call to a model. */
  observation: Observation | undefined;
  hidesUsage = false;
  #promises: ApiPromise[] = [];
  #wantsResponse = false;
  #isWatched = false;

  get #isAwaited(): boolean {
    return this.#promises.some((promise) => promise.parsedPromise);
  }

  /** The app asked for the HTTP response alone. */
  get isRaw(): boolean {
    return this.#wantsResponse && !this.#isAwaited;
  }

  watch(promise: ApiPromise): ApiPromise {
    const { parseResponse, _thenUnwrap, asResponse } = promise;
    this.#promises.push(promise);
    promise.parseResponse = async (client, attempt) => {
      try {
        return this.#see(await parseResponse.call(promise, client, attempt));
      } catch (error) {
        this.observation?.lastsAsLongAs(this); // the body broke off, and the SDK may still ask again
        throw error;
      }
    };
    // Seen before the transform, which throws for an answer that is cut off, and has been paid for all the same.
    replace(promise, "_thenUnwrap", (transform) => {
      return this.watch(_thenUnwrap.call(promise, (data, attempt) => transform(this.#see(data), attempt)));
    });
    replace(promise, "asResponse", () => {
      this.#wantsResponse = true;
      return asResponse.call(promise);
    });
    return promise;
  }

  /** The headers have come. A call that the app reads raw, or never reads, is billed too. */
  answered({ response, controller, options }: Attempt): void {
    if (!this.observation) {
      return;
    }
    if (options.stream) {
      this.observation.lastsAsLongAs(this);
      this.observation.endsWith(controller.signal);
    }
    if (this.#isAwaited) {
      return;
    }
    if (options.stream) {
      this.#watchBody(response, this.observation);
    } else {
      this.observation.waitFor(this.#readCopy(response));
    }
  }

  /** For `asResponse`, and for Anthropic's threads, which make their own stream. A clone would outlive a cancel. */
  #watchBody(response: Response, observation: Observation): void {
    const read = eventReader(observation);
    const decoder = new TextDecoder();
    const original = () => Reflect.get(Object.getPrototypeOf(response), "body", response);
    if (!(original() instanceof ReadableStream)) {
      return;
    }
    const body = tapped<Uint8Array>(original, observation, (bytes) => {
      read(decoder.decode(bytes, { stream: true }));
      return true;
    });
    const readText = response.text.bind(response);
    const text = async () => {
      const whole = await readText();
      harmless("read a response", () => read(whole));
      observation.finish();
      return whole;
    };
    Object.defineProperties(response, {
      body: { get: () => (this.#isWatched ? original() : body), configurable: true },
      text: { value: text, writable: true, configurable: true },
    });
  }

  async #readCopy(response: Response): Promise<void> {
    const clone = response.clone();
    clones.set(response, clone);
    const data = await clone.json().catch(() => undefined);
    if (data) {
      this.#see(data, response.headers.get("request-id") ?? response.headers.get("x-request-id"));
    } else {
      this.observation?.lastsAsLongAs(this);
    }
  }

  #see(data: unknown, requestId = field(data, "_request_id")): unknown {
    const { observation } = this;
    if (observation && !this.#isWatched) {
      this.#isWatched = true;
      harmless("read a response", () => {
        if (isStream(data)) {
          this.#watchStream(data, observation);
        } else {
          observation.see(data);
          observation.finish({ request_id: asText(requestId) });
        }
      });
    }
    return data;
  }

  #watchStream(stream: Stream, observation: Observation): void {
    const { iterator } = stream;
    // Only the first reading is tapped. A second is the SDK's to refuse, and must not end the call.
    stream.iterator = () => {
      stream.iterator = iterator;
      return this.#tap({ [Symbol.asyncIterator]: () => iterator.call(stream) }, observation);
    };
  }

  async *#tap(events: AsyncIterable<unknown>, observation: Observation): AsyncGenerator<unknown> {
    try {
      for await (const event of events) {
        observation.seeEvent(event);
        const isOurs = this.hidesUsage && field(event, "usage") && asList(field(event, "choices")).length === 0;
        if (!isOurs) {
          yield event;
        }
      }
      observation.seeEnd();
    } finally {
      observation.finish();
    }
  }
}

function isStream(data: unknown): data is Stream {
  return isObject(data) && typeof data.iterator === "function";
}

function replace<Name extends keyof ApiPromise>(promise: ApiPromise, name: Name, value: ApiPromise[Name]): void {
  Object.defineProperty(promise, name, { value, writable: true, configurable: true });
}
