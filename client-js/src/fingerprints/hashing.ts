/** HMAC-SHA-256 of lines of text. */

import { builtin } from "../runtime.js";

type Bytes = Uint8Array<ArrayBuffer>;
/** Gives the digest in hex. */
type Sign = (bytes: Bytes) => string | Promise<string>;

const HASH_DIGITS = 24;
const SHORT_DIGITS = 6;
const LINE_FEED = 10;

const encoder = new TextEncoder();

export function utf8(text: string): Bytes {
  return encoder.encode(text);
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
    return digest.slice(0, HASH_DIGITS);
  }

  async short(bytes: Bytes): Promise<string> {
    const digest = await this.#sign(bytes);
    const bits = Number.parseInt(digest.slice(0, SHORT_DIGITS), 16);
    return btoa(String.fromCharCode(bits >> 16, (bits >> 8) & 255, bits & 255));
  }
}

/** Node's own HMAC costs far less for each hash than its Web Crypto, which goes through a thread. */
function signer(key: Bytes): Sign {
  const node = builtin("node:crypto");
  if (node) {
    return (bytes) => node.createHmac("sha256", key).update(bytes).digest("hex");
  }
  let imported: Promise<CryptoKey> | undefined;
  return async (bytes) => {
    imported ??= crypto.subtle.importKey("raw", key, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
    const digest = new Uint8Array(await crypto.subtle.sign("HMAC", await imported, bytes));
    return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
  };
}
