/** Middleware for versions 5, 6 and 7 of the AI SDK. Each step of a tool loop passes through it as one call. */

import type { Begin, Watcher } from "../calls.js";
import { harmless } from "../faults.js";
import { field, type Json } from "../json.js";
import type { Observation } from "../observation.js";
import { tapped } from "../streams.js";
import { callOf, isProvidersOwn, type Model, sdkCounts, showsRawChunks } from "./steps.js";

/** The types are generic so that one object suits every version, without a dependency on any. */
export interface Middleware {
  readonly specificationVersion: "v3";
  wrapGenerate<Result>(step: { doGenerate(): PromiseLike<Result>; params: object; model: Model }): Promise<Result>;
  wrapStream<Result>(step: Step<Result>): Promise<Result>;
}

interface Streamed {
  stream: ReadableStream<Json>;
}

export function middlewareFor(watcher: Watcher): Middleware {
  return {
    specificationVersion: "v3",

    async wrapGenerate({ doGenerate, params, model }) {
      const begin = starting(watcher(), model, params);
      const result = await doGenerate();
      harmless("read a response", () => finishGenerated(begin(result), result, model));
      return result;
    },

    async wrapStream<Result>({ doStream, params, model }: Step<Result>): Promise<Result> {
      const begin = starting(watcher(), model, params);
      // The provider's own events have what the SDK leaves out, such as the counts of a stream that is cut short.
      const asksForRaw = showsRawChunks(model) && !field(params, "includeRawChunks");
      const asked = { ...params, includeRawChunks: true };
      const result = await (asksForRaw ? (model as Streaming<Result>).doStream(asked) : doStream());
      const watched = harmless("watch a stream", () => {
        const observation = begin(result);
        observation.endsWith(field(params, "abortSignal") as AbortSignal | undefined);
        return { ...result, stream: watchParts(result, observation, model, asksForRaw) };
      });
      return watched ?? result;
    },
  };
}

type Step<Result> = { doStream(): PromiseLike<Result>; params: object; model: Model };
type Streaming<Result> = Model & { doStream(params: object): PromiseLike<Result> };

/** The body that was sent comes only with the result. */
function starting(begin: Begin, model: Model, params: object): (result: unknown) => Observation {
  const began = Date.now();
  return (result) => begin({ ...callOf(model, params, field(result, "request")), began });
}

function finishGenerated(observation: Observation, result: unknown, model: Model): void {
  const response = field(result, "response");
  const body = field(response, "body");
  observation.see(isProvidersOwn(body) ? body : { id: field(response, "id") });
  observation.finish(observation.hasCounts ? {} : sdkCounts(result, response, model));
}

function watchParts(result: unknown, observation: Observation, model: Model, hidesRaw: boolean): ReadableStream<Json> {
  const { stream } = result as Streamed;
  let metadata: Json = {};

  function see(part: Json): boolean {
    if (part.type === "raw") {
      if (isProvidersOwn(part.rawValue)) {
        observation.seeEvent(part.rawValue);
      }
      return !hidesRaw;
    }
    if (part.type === "response-metadata") {
      metadata = { ...metadata, ...part };
      observation.see({ id: part.id });
    } else if (part.type === "finish") {
      observation.finish(observation.hasCounts ? {} : sdkCounts(part, metadata, model));
    } else if (part.type !== "stream-start") {
      observation.seeOutput();
    }
    return true;
  }

  observation.lastsAsLongAs(see);
  return tapped(() => stream, observation, see);
}
