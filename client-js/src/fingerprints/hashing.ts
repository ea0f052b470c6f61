/** HMAC-SHA-256 of lines of text. */

import { builtin } from "../runtime.js";
import { base64 } from "./canonical.js";

type Bytes = Uint8Array<ArrayBuffer>;
type Sign = (bytes: Bytes) => Uint8Array | Promise<Uint8Array>;

const HASH_BYTES = 12;
const SHORT_BYTES = 3;
const LINE_FEED = 10;

export function utf8(text: string): Bytes {
  return new TextEncoder().encode(text);
}

/** Lines in one buffer, so that any run of them can be hashed without a copy. */
export class Lines {
  readonly bytes: Bytes;
  readonly #offsets = [0];

  constructor(readonly texts: string[]) {
    this.bytes = utf8(texts.join(""));
    let offset = 0;
    for (const text of texts) {
      // A line has at least as many bytes as characters, and a line feed only at its end.
      offset = this.bytes.indexOf(LINE_FEED, offset + text.length - 1) + 1;
      this.#offsets.push(offset);
    }
  }

  get count(): number {
    return this.texts.length;
  }

  between(start: number, end: number): Bytes {
    return this.bytes.subarray(this.#offsets[start], this.#offsets[end]);
  }
}

export class Hasher {
  readonly #sign: Sign;

  constructor(key: string) {
    this.#sign = signer(utf8(key));
  }

  async hash(bytes: Bytes): Promise<string> {
    const digest = await this.#sign(bytes);
    return Array.from(digest.subarray(0, HASH_BYTES), (byte) => byte.toString(16).padStart(2, "0")).join("");
  }

  async short(bytes: Bytes): Promise<string> {
    const digest = await this.#sign(bytes);
    return base64(digest.subarray(0, SHORT_BYTES));
  }
}

/** Node's own HMAC costs far less for each hash than its Web Crypto, which goes through a thread. */
function signer(key: Bytes): Sign {
  const node = builtin("node:crypto");
  if (node) {
    return (bytes) => node.createHmac("sha256", key).update(bytes).digest();
  }
  let imported: Promise<CryptoKey> | undefined;
  return async (bytes) => {
    imported ??= crypto.subtle.importKey("raw", key, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
    return new Uint8Array(await crypto.subtle.sign("HMAC", await imported, bytes));
  };
}
