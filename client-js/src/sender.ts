/** Sends records in batches, in the background. Adding one never waits. */

import type { Losses } from "./faults.js";
import { type Answer, type Destination, post } from "./posting.js";
import { endsBy, type Timer, unref } from "./runtime.js";

const BATCH = 500;
// Of one batch before compression. Proxies commonly refuse a body of over a megabyte.
const MOST_CHARACTERS = 1_000_000;
const PAUSE_MS = 500;
const LONGEST_WAIT_MS = 60_000;
// A request keeps the process alive, so it gets longer only once the server has proved slow.
const TIMEOUT_MS = 5000;
const PATIENT_TIMEOUT_MS = 15_000;
// Where a timer keeps the process alive, retries then pause until the next record or flush.
const MOST_HELD_RETRIES = 4;

interface Queued {
  json: string;
  losses: Losses;
  // Flushes that wait for this record.
  onSettled: (() => void)[];
}

/** Those that have records waiting. Meters with one destination share one, so a meter for each request is cheap. */
export const busySenders = new Map<string, Sender>();

export function senderName(to: Destination, mostQueued: number): string {
  return `${to.url} ${to.key} ${mostQueued}`;
}

export class Sender {
  /** Of the last request that failed. */
  lastFailure = { began: 0, ended: 0 };
  #queue: Queued[] = [];
  #batchSize = BATCH;
  #failures = 0;
  #timeoutMs = TIMEOUT_MS;
  // From the server's Retry-After, which even a flush obeys.
  #notBefore = 0;
  #timer: Timer | undefined;
  #request: AbortController | undefined;
  #requestBegan = 0;

  constructor(
    private readonly to: Destination,
    private readonly mostQueued: number,
  ) {}

  add(json: string, losses: Losses): void {
    if (this.#queue.length >= this.mostQueued) {
      losses.addDropped("the queue is full");
      return;
    }
    this.#queue.push({ json, losses, onSettled: [] });
    busySenders.set(senderName(this.to, this.mostQueued), this);
    if (this.#timer === undefined && !this.#request) {
      this.#sendAfter(Math.max(PAUSE_MS, this.#notBefore - Date.now()));
    }
  }

  /** Waits for the records so far, and not for those that are added meanwhile. False if time ran out. */
  async flush(deadline: number): Promise<boolean> {
    const last = this.#queue.at(-1);
    if (!last) {
      return true;
    }
    if (this.#notBefore > deadline) {
      return false;
    }
    const settled = new Promise<void>((resolve) => last.onSettled.push(resolve));
    this.#failures = 0;
    // A serverless platform may have cut an earlier request off so that it never ends.
    if (!this.#request || Date.now() > this.#requestBegan + PATIENT_TIMEOUT_MS) {
      this.#sendAfter(this.#notBefore - Date.now());
    }
    return endsBy(settled, deadline);
  }

  /** Drops all that waits. */
  giveUp(reason: string): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#request?.abort();
    this.#request = undefined;
    this.#settle(this.#queue.length, () => reason);
  }

  #sendAfter(milliseconds: number): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (milliseconds <= 0) {
      void this.#sendNext();
      return;
    }
    const timer = setTimeout(() => this.#sendAfter(0), milliseconds);
    if (unref(timer) || this.#failures <= MOST_HELD_RETRIES) {
      this.#timer = timer;
    } else {
      clearTimeout(timer);
      this.#failures = 0;
    }
  }

  async #sendNext(): Promise<void> {
    const batch = this.#nextBatch();
    const request = new AbortController();
    this.#requestBegan = Date.now();
    this.#request = request;
    const answer = await post(this.to, `[${batch.join(",")}]`, request, this.#timeoutMs);
    if (this.#request !== request) {
      return; // it was given up
    }
    this.#request = undefined;
    if (request.signal.aborted) {
      this.#timeoutMs = PATIENT_TIMEOUT_MS;
    }
    const waitMs = this.#follow(answer, batch);
    if (waitMs > 0) {
      this.lastFailure = { began: this.#requestBegan, ended: Date.now() };
    }
    if (this.#queue.length > 0) {
      this.#sendAfter(waitMs || this.#pauseMs());
    }
  }

  /** A few records wait for more, unless a flush waits for them. */
  #pauseMs(): number {
    const isUrgent = this.#queue.length >= this.#batchSize || this.#queue.some((record) => record.onSettled.length > 0);
    return isUrgent ? 0 : PAUSE_MS;
  }

  #nextBatch(): string[] {
    const batch: string[] = [];
    let size = 0;
    for (const { json } of this.#queue.slice(0, this.#batchSize)) {
      size += json.length + 1;
      if (batch.length > 0 && size >= MOST_CHARACTERS) {
        break;
      }
      batch.push(json);
    }
    return batch;
  }

  /** Returns how long to wait before the next request. */
  #follow(answer: Answer, batch: string[]): number {
    // A proxy may close the connection on a large body, before its 413 can be read.
    if (answer.kind === "unreachable" && batch.some((json) => json.length > MOST_CHARACTERS)) {
      this.#settle(batch.length, () => "an oversized record did not reach the server");
    } else if (answer.kind === "unreachable" || answer.kind === "retry") {
      return this.#backOff(answer.kind === "retry" ? answer.afterMs : 0);
    } else if (answer.kind === "stored") {
      this.#settle(batch.length, (index) => answer.rejections.get(index));
    } else if (answer.isTooLarge && batch.length > 1) {
      this.#batchSize = Math.floor(batch.length / 2);
    } else {
      this.#settle(batch.length, () => answer.reason);
      this.#batchSize = BATCH; // the record that made batches too large is gone
    }
    this.#failures = 0;
    return 0;
  }

  #backOff(askedMs: number): number {
    const jittered = PAUSE_MS * 2 ** this.#failures * (0.5 + Math.random() / 2);
    this.#failures += 1;
    this.#notBefore = Date.now() + Math.min(askedMs, LONGEST_WAIT_MS);
    return Math.min(Math.max(jittered, askedMs), LONGEST_WAIT_MS);
  }

  /** Takes the first records off the queue. One that has a reason was dropped. */
  #settle(count: number, reasonOf: (index: number) => string | undefined): void {
    for (const [index, record] of this.#queue.splice(0, count).entries()) {
      const reason = reasonOf(index);
      if (reason !== undefined) {
        record.losses.addDropped(reason);
      }
      for (const wake of record.onSettled) {
        wake();
      }
    }
    if (this.#queue.length === 0) {
      busySenders.delete(senderName(this.to, this.mostQueued));
    }
  }
}
