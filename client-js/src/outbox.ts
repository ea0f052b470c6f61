/** One meter's records, from the end of a call until the server has them. */

import { Losses, typeOf } from "./faults.js";
import type { Json } from "./json.js";
import { prepareToLeave } from "./leaving.js";
import type { Destination } from "./posting.js";
import { endsBy, randomId } from "./runtime.js";
import { busySenders, Sender, senderName } from "./sender.js";

export class Outbox {
  readonly losses = new Losses();
  // Work that will end in a record, such as hashing.
  #unfinished = new Set<Promise<unknown>>();
  // How many drops a flush has told of.
  #reported = 0;

  constructor(
    private readonly to: Destination,
    private readonly mostQueued: number,
  ) {
    prepareToLeave();
  }

  /** A record that cannot be made is counted as dropped. */
  add(make: () => Json): void {
    try {
      const record = make();
      record.request_id ??= `client-${randomId()}`; // so that a retry is safe
      this.#sender().add(JSON.stringify(record), this.losses);
    } catch (error) {
      this.losses.addDropped(`a record could not be serialised (${typeOf(error)})`);
    }
  }

  /** Makes a flush wait for this too. */
  expect(work: Promise<unknown>): void {
    const forget = () => this.#unfinished.delete(work);
    this.#unfinished.add(work);
    work.then(forget, forget);
  }

  async flush(timeoutMs: number): Promise<boolean> {
    const deadline = Date.now() + timeoutMs;
    const reported = this.#reported;
    const isQueued = await endsBy(Promise.allSettled(this.#unfinished), deadline);
    const isSent = await this.#sender().flush(deadline);
    this.#reported = this.losses.dropped;
    return isQueued && isSent && this.#reported === reported;
  }

  #sender(): Sender {
    return busySenders.get(senderName(this.to, this.mostQueued)) ?? new Sender(this.to, this.mostQueued);
  }
}
