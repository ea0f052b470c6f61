/** A call's fingerprints, and its link to the call that it extends. */

import { logFault } from "../faults.js";
import type { Fields } from "../fields.js";
import { randomId } from "../runtime.js";
import { Lines } from "./hashing.js";
import { Recent } from "./recent.js";
import { type Segment, Segments } from "./segments.js";
import type { Snapshot } from "./snapshot.js";

const REMEMBERED = 10_000;

export interface Description {
  segments: Segment[];
  conversation: string | undefined;
}

/** What a provider holds under a response's id, for a later request to carry on from. */
interface Held extends Description {
  // The hash of OpenAI's `instructions`, which each request gives anew.
  instructions: string;
}

export interface Link {
  /** Undefined if hashing failed. It never rejects. */
  described: Promise<Description | undefined>;
  identified(responseId: string): void;
  /** The call was never answered, so its repeat may take its place in the conversation. */
  failed(): void;
}

type Undo = (() => void)[];

export class Fingerprints {
  readonly #segments: Segments;
  // Each step begins once the last has ended, so calls are linked in the order that they were made.
  #lastStep: Promise<unknown> = Promise.resolve();
  #held = new Recent<Held>(REMEMBERED);
  // Of each history, by its hash.
  #conversations = new Recent<string>(REMEMBERED);
  // The lines and bytes of those histories, so that only a prefix which could be one of them is hashed.
  #shapes = new Recent<true>(REMEMBERED);
  // Of each thread's last history.
  #lengths = new Recent<number>(REMEMBERED);

  constructor(key: string, sendsToolNames: boolean) {
    this.#segments = new Segments(key, sendsToolNames);
  }

  link(snapshot: Snapshot, fields: Fields): Link {
    const undo: Undo = [];
    let held: Held | undefined;
    const described = this.#inTurn(async () => {
      const description = await this.#describe(snapshot, fields, undo);
      if (snapshot.canBeContinued) {
        const segments = description.segments.filter((segment) => segment.name !== "history");
        held = { ...description, segments, instructions: await this.#segments.hashOf(snapshot.instructions) };
      }
      return description;
    });
    return {
      described,
      identified: (responseId) => void this.#inTurn(() => held && this.#held.set(responseId, held)),
      failed: () => void this.#inTurn(() => undo.map((step) => step())),
    };
  }

  #inTurn<Result>(step: () => Result | Promise<Result>): Promise<Result | undefined> {
    const result = this.#lastStep.then(step).catch((error) => void logFault("fingerprint a prompt", error));
    this.#lastStep = result;
    return result;
  }

  async #describe(snapshot: Snapshot, fields: Fields, undo: Undo): Promise<Description> {
    const given = fields.conversation;
    const segments = await this.#segments.fixed(snapshot);
    if (snapshot.heldConversation) {
      return { segments, conversation: given ?? snapshot.heldConversation };
    }
    if (snapshot.previousResponse) {
      const held = this.#held.get(snapshot.previousResponse);
      // With nothing held, a part of the prompt would look like a change from the whole.
      const whole = held ? await this.#withHeldParts(segments, snapshot, held) : [];
      return { segments: whole, conversation: given ?? held?.conversation ?? newId() };
    }
    if (snapshot.history.length === 0) {
      return { segments, conversation: given };
    }
    const lines = new Lines(snapshot.history);
    const history = await this.#segments.history(snapshot.form, lines);
    // A call that is made only for a shared prefix starts no conversation.
    const conversation = given ?? (fields.kind ? undefined : await this.#conversationOf(lines, history.hash, undo));
    const length = this.#previousLength(snapshot, JSON.stringify([conversation, fields.agent]), undo);
    if (length > 0) {
      history.extends = await this.#segments.hasher.hash(lines.between(0, length));
      history.extends_count = length;
    }
    return { segments: [...segments, history], conversation };
  }

  /** Anthropic holds the tools and the system prompt. OpenAI holds only the system messages of the input. */
  async #withHeldParts(segments: Segment[], snapshot: Snapshot, held: Held): Promise<Segment[]> {
    if (snapshot.isThread) {
      return held.segments;
    }
    if (held.segments.length === 0 || held.instructions !== (await this.#segments.hashOf(snapshot.instructions))) {
      return segments;
    }
    const tools = segments.filter((segment) => segment.name === "tools");
    return [...tools, ...held.segments.filter((segment) => segment.name !== "tools")];
  }

  async #conversationOf(lines: Lines, hash: string, undo: Undo): Promise<string> {
    const conversation = (await this.#takeParent(lines, undo)) ?? newId();
    change(this.#conversations, hash, conversation, undo);
    this.#shapes.set(shapeOf(lines, lines.count), true);
    return conversation;
  }

  /** It is taken out, so that a second call that extends the same history starts a branch of its own. */
  async #takeParent(lines: Lines, undo: Undo): Promise<string | undefined> {
    for (let count = lines.count - 1; count > 0; count -= 1) {
      if (!this.#shapes.has(shapeOf(lines, count))) {
        continue;
      }
      const hash = await this.#segments.hasher.hash(lines.between(0, count));
      const conversation = this.#conversations.get(hash);
      if (conversation) {
        change(this.#conversations, hash, undefined, undo);
        return conversation;
      }
    }
    return undefined;
  }

  /** Of the thread's previous history, or 0. With several replies since our last call, another process made some. */
  #previousLength({ history, replyStarts }: Snapshot, thread: string, undo: Undo): number {
    const remembered = this.#lengths.get(thread);
    change(this.#lengths, thread, history.length, undo);
    if (remembered !== undefined && replyStarts.filter((start) => start >= remembered).length <= 1) {
      return Math.min(remembered, history.length);
    }
    return replyStarts.at(-1) ?? 0;
  }
}

/** Sets or deletes an entry, and notes how to restore it unless a later call has changed it again. */
function change<Value>(map: Map<string, Value>, key: string, value: Value | undefined, undo: Undo): void {
  const put = (next: Value | undefined) => (next === undefined ? map.delete(key) : map.set(key, next));
  const before = map.get(key);
  put(value);
  undo.push(() => map.get(key) === value && put(before));
}

function shapeOf(lines: Lines, count: number): string {
  return `${count} ${lines.between(0, count).length}`;
}

function newId(): string {
  return `auto-${randomId().slice(0, 16)}`;
}
