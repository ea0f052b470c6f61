/** The keyed hash and size of each part of a prompt. docs/fingerprints.md specifies them. */

import * as blocks from "./blocks.js";
import { Hasher, Lines, utf8 } from "./hashing.js";
import { Recent } from "./recent.js";
import type { Snapshot } from "./snapshot.js";

const VERSION = 2;
const KEY_ID_DIGITS = 8;
const REMEMBERED_PARTS = 32;
const LONGEST_REMEMBERED = 500_000;

export interface Segment {
  name: "tools" | "system" | "memory" | "history";
  scheme: string;
  hash: string;
  tokens: number;
  blocks?: string;
  names?: string[];
  whole?: string;
  count?: number;
  extends?: string;
  extends_count?: number;
}

export class Segments {
  readonly hasher: Hasher;
  #keyId: string | undefined;
  // By their text. Tools and system prompts seldom change, and comparing them is far quicker than hashing them.
  #parts = new Recent<Segment>(REMEMBERED_PARTS);

  constructor(
    key: string,
    private readonly sendsToolNames: boolean,
  ) {
    this.hasher = new Hasher(key);
  }

  /** Of the tools, system prompt and memory. */
  async fixed(snapshot: Snapshot): Promise<Segment[]> {
    const { form, tools, system, ends } = snapshot;
    const segments = [];
    if (tools.length > 0) {
      segments.push(await this.#tools(snapshot));
    }
    if (ends.system > 0) {
      const segment = await this.#system("system", form, system.slice(0, ends.system));
      if (ends.system < system.length) {
        // So that moving a marker within it is no change.
        segment.whole = await this.#whole(snapshot);
      }
      segments.push(segment);
    }
    if (ends.memory > ends.system) {
      segments.push(await this.#system("memory", form, system.slice(ends.system, ends.memory)));
    }
    return segments;
  }

  async history(form: string, lines: Lines): Promise<Segment> {
    const sizes = blocks.messageSizes(lines);
    const segment = await this.#segment("history", form, lines, blocks.total(sizes));
    return { ...segment, count: lines.count, blocks: await blocks.historyBlocks(this.hasher, lines, sizes) };
  }

  hashOf(texts: string[]): Promise<string> {
    return this.hasher.hash(utf8(texts.join("")));
  }

  async #tools({ form, tools, toolNames }: Snapshot): Promise<Segment> {
    const segment = await this.#remembered(["tools", form, ...tools], async () => {
      const lines = new Lines(tools);
      return {
        ...(await this.#segment("tools", form, lines)),
        blocks: await blocks.toolBlocks(this.hasher, toolNames, lines),
      };
    });
    if (this.sendsToolNames) {
      segment.names = toolNames.slice(0, blocks.MOST_TOOLS).map(blocks.printable);
    }
    return segment;
  }

  #system(name: Segment["name"], form: string, texts: string[]): Promise<Segment> {
    return this.#remembered([name, form, ...texts], async () => {
      const lines = new Lines(texts);
      return { ...(await this.#segment(name, form, lines)), blocks: await blocks.systemBlocks(this.hasher, lines) };
    });
  }

  async #whole({ form, system }: Snapshot): Promise<string> {
    const { hash } = await this.#remembered(["whole", ...system], () =>
      this.#segment("system", form, new Lines(system)),
    );
    return hash;
  }

  async #remembered(texts: string[], make: () => Promise<Segment>): Promise<Segment> {
    const key = texts.join(" ");
    const segment = this.#parts.get(key) ?? (await make());
    if (key.length <= LONGEST_REMEMBERED) {
      this.#parts.set(key, segment);
    }
    return { ...segment };
  }

  async #segment(name: Segment["name"], form: string, lines: Lines, size = lines.bytes.length): Promise<Segment> {
    this.#keyId ??= (await this.hashOf(["cachemeter key id"])).slice(0, KEY_ID_DIGITS);
    const hash = await this.hasher.hash(lines.bytes);
    return { name, scheme: `${VERSION}.${form}.${this.#keyId}`, hash, tokens: blocks.tokensIn(size) };
  }
}
