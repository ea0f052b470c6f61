/** One model call, from its request to its record. */

import { countsOf, hasPlaceholderOutput, hasUsage } from "./counts.js";
import { harmless } from "./faults.js";
import { type Fields, merged } from "./fields.js";
import { asList, asText, field, isPresent, type Json } from "./json.js";

// These open a stream before the model has produced anything.
const OPENING_EVENTS: unknown[] = ["response.created", "response.in_progress", "response.queued", "ping"];
// An app may stop reading at one of these, and never close the stream.
const CLOSING_EVENTS: unknown[] = ["message_stop", "response.completed", "response.incomplete", "response.failed"];
const PLACES_OF_USAGE = ["usage", "usageMetadata", "message", "response", "x_groq"];

const openCalls = new Set<Observation>();
const abandoned =
  typeof FinalizationRegistry === "function"
    ? new FinalizationRegistry<Observation>((observation) => observation.finish())
    : undefined;

/** False if there were none. */
export function finishOpenCalls(): boolean {
  const observations = [...openCalls];
  for (const observation of observations) {
    observation.finish();
  }
  return observations.length > 0;
}

export interface Listener {
  /** Gets the record, or nothing for a call that was answered without usage. */
  finished(record: Json | undefined): void;
  /** Gets work that may finish the call. */
  waiting(work: Promise<unknown>): void;
  /** Gets the response's id as soon as it is known, since the next request may name it. */
  identified?(responseId: string): void;
}

export class Observation {
  /** The app fetched a stored response, in a request that says nothing of its timing. */
  isFetched = false;
  #firstTokenMs: number | undefined;
  #events: Json[] = [];
  #stopListening: (() => void) | undefined;
  #isFinished = false;
  #isIdentified = false;
  // A background response has no usage until the app fetches it.
  #isBackground = false;
  // Of a Chat stream, some of which have running counts in every chunk.
  #hasOpenChoice = false;
  #hasClosedChoice = false;

  constructor(
    private readonly fields: Fields,
    private readonly listener: Listener,
    private readonly began = Date.now(),
  ) {}

  get hasCounts(): boolean {
    return this.#events.length > 0;
  }

  /** The app may let go of a stream without closing it. The call then ends with `holder`, or with the process. */
  lastsAsLongAs(holder: object): void {
    if (abandoned && !this.#isFinished && !openCalls.has(this)) {
      abandoned.register(holder, this, this);
      openCalls.add(this);
    }
  }

  /** The listener is made here, so that a signal which outlives the stream does not keep it alive. */
  endsWith(signal: AbortSignal | undefined): void {
    const finish = () => this.finish();
    signal?.addEventListener("abort", finish);
    this.#stopListening = () => signal?.removeEventListener("abort", finish);
  }

  waitFor(work: Promise<unknown>): void {
    this.listener.waiting(work);
  }

  see(response: unknown): void {
    harmless("read a response", () => {
      const whole = field(response, "response") ?? field(response, "message") ?? response;
      const id = asText(field(whole, "id"));
      if (id && !this.#isIdentified) {
        this.#isIdentified = true;
        this.listener.identified?.(id);
      }
      this.#isBackground ||= field(whole, "background") === true;
      const counts = countsOf(response);
      if (hasUsage(counts)) {
        this.#events.splice(2, 1, counts); // counts are cumulative, so the middle of a long stream adds nothing
      }
    });
  }

  seeEvent(event: unknown): void {
    const type = field(event, "type");
    if (!OPENING_EVENTS.includes(type)) {
      this.seeOutput();
    }
    if (PLACES_OF_USAGE.some((name) => isPresent(field(event, name)))) {
      this.see(event);
    }
    for (const choice of asList(field(event, "choices") ?? field(event, "candidates"))) {
      if (field(choice, "finish_reason") || field(choice, "finishReason")) {
        this.#hasClosedChoice = true;
      } else {
        this.#hasOpenChoice = true;
      }
    }
    if (CLOSING_EVENTS.includes(type)) {
      this.finish();
    }
  }

  seeOutput(): void {
    this.#firstTokenMs ??= this.#elapsedMs();
  }

  /** The stream ran to its end, so its last counts are final. */
  seeEnd(): void {
    this.#hasOpenChoice = false;
  }

  /** An abandoned or failed stream is recorded with the counts that had arrived, if any. `more` may hold others. */
  finish(more: Json = {}): void {
    if (this.#isFinished) {
      return;
    }
    this.#isFinished = true;
    this.#stopListening?.();
    openCalls.delete(this);
    abandoned?.unregister(this);
    if (this.isFetched && !this.#isBackground) {
      return; // it was recorded when it was made
    }
    if (this.hasCounts || more.usage) {
      this.listener.finished({ ...merged({ ...this.#timing(), ...more }, this.fields), ...this.#counts() });
    } else if (!this.#isBackground) {
      this.listener.finished(undefined);
    }
  }

  #timing(): Json {
    if (this.isFetched) {
      return {};
    }
    return { timestamp: this.began / 1000, duration_ms: this.#elapsedMs(), first_token_ms: this.#firstTokenMs };
  }

  #counts(): Json {
    const counts: Json = this.hasCounts ? { response: this.#events } : {};
    if (hasPlaceholderOutput(this.#events) || (this.#hasOpenChoice && !this.#hasClosedChoice)) {
      counts.unfinished = true;
    }
    return counts;
  }

  #elapsedMs(): number {
    return Math.max(Date.now() - this.began, 0);
  }
}
