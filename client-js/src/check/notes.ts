/** What the check cannot be sure of. A note never fails it. */

import type { Model } from "./models.js";
import { withCommas } from "./report.js";
import { at, type Request } from "./request.js";
import { unstableIn } from "./texts.js";

const HELD = "Where the provider holds a part of the prompt, only what the request sends is checked.";
const ONE_REQUEST = "One request cannot show that its prefix stays the same. Check two or more.";

export class Notes {
  /** By subject, so that each is made once. */
  readonly #notes = new Map<string, string>();
  readonly #models = new Set<string>();
  #requests = 0;

  add(request: Request): void {
    const { model } = request;
    const tokens = at(request.sizes, request.cachedEnd);
    this.#requests += 1;
    if (!this.#models.has(model.name)) {
      this.#models.add(model.name);
      this.#addUnstableText(request);
    }
    if (!model.isKnown) {
      this.#once(`unknown ${model.name}`, unknown(model));
    }
    if (request.isHeld) {
      this.#once("held", HELD);
    } else if (model.isNearMinimum(tokens)) {
      const note =
        `Request ${request.number} caches about ${withCommas(tokens)} tokens, ` +
        `near the minimum of ${withCommas(model.cache.minimum)}. Count them with the provider to be sure.`;
      this.#once(`near ${model.name}`, note);
    }
  }

  texts(): string[] {
    const texts = [...this.#notes.values()];
    return this.#requests === 1 ? [...texts, ONE_REQUEST] : texts;
  }

  /** Requests that a test builds within one second can share a timestamp. */
  #addUnstableText(request: Request): void {
    for (const block of request.blocks.slice(0, Math.min(request.cachedEnd, request.messagesStart))) {
      const unstable = unstableIn(block.text);
      if (unstable) {
        const note = `Request ${request.number} has ${unstable} in ${block.place}. If that changes, the cache misses.`;
        this.#once("unstable", note);
      }
    }
  }

  #once(subject: string, note: string): void {
    this.#notes.set(subject, this.#notes.get(subject) ?? note);
  }
}

function unknown(model: Model): string {
  const subject = model.name ? `The model ${model.name} is unknown` : "A request names no model";
  const needs = model.cache.kind === "marked" ? "markers" : "no markers";
  return (
    `${subject}. It is taken to need ${needs} and ${withCommas(model.cache.minimum)} tokens. ` +
    "To use a known model's rules, name one with the model option."
  );
}
