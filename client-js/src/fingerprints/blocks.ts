/** Short keyed hashes of a part's tools, blocks or messages, from which the server tells where it changed. */

import { type Hasher, type Lines, utf8 } from "./hashing.js";

export const MOST_TOOLS = 512;
const BYTES_PER_TOKEN = 4;
const LONGEST_NAME = 128;
// A long list is cut into at most this many even runs. Its first item and its last few also stand alone.
const MOST_RUNS = 24;
const LAST_ALONE = 6;
// The first few blocks of a system prompt are cut into pieces too.
const BLOCKS_IN_PIECES = 4;
const MOST_PIECES = 16;
const SMALLEST_PIECE = 1024;
// An image or a file counts as about 1,600 tokens, however long its base64 is.
const MEDIA = /(?:"data":"|"bytes":"|;base64,)([A-Za-z0-9+/=]*)/g;
const LARGEST_MEDIA = 6400;

export function tokensIn(bytes: number): number {
  return Math.floor(bytes / BYTES_PER_TOKEN);
}

export function total(numbers: number[]): number {
  return numbers.reduce((sum, number) => sum + number, 0);
}

export function messageSizes(lines: Lines): number[] {
  return lines.texts.map((text, index) => {
    let size = lines.between(index, index + 1).length;
    if (size > LARGEST_MEDIA) {
      for (const [, media = ""] of text.matchAll(MEDIA)) {
        size -= Math.max(media.length - LARGEST_MEDIA, 0);
      }
    }
    return size;
  });
}

export function printable(name: string): string {
  const characters = [...name].slice(0, LONGEST_NAME);
  return characters.map((character) => (character < " " || /\p{Cs}/u.test(character) ? "?" : character)).join("");
}

export function toolBlocks(hasher: Hasher, names: string[], lines: Lines): Promise<string> {
  const entries = names.slice(0, MOST_TOOLS).map(async (name, index) => {
    const ofName = await hasher.short(utf8(JSON.stringify(name)));
    return `${ofName}:${await hasher.short(lines.between(index, index + 1))}`;
  });
  return spaced(entries);
}

export function historyBlocks(hasher: Hasher, lines: Lines, sizes: number[]): Promise<string> {
  const entries = runsOf(lines.count).map(({ start, end }) =>
    entry(hasher.short(lines.between(start, end)), total(sizes.slice(start, end)), end - start),
  );
  return spaced(entries);
}

export function systemBlocks(hasher: Hasher, lines: Lines): Promise<string> {
  const entries: Promise<string>[] = [];
  for (const { start, end } of runsOf(lines.count)) {
    const run = lines.between(start, end);
    let width = run.length;
    if (end - start === 1 && start < BLOCKS_IN_PIECES) {
      width = doubledUntil(SMALLEST_PIECE, MOST_PIECES, run.length);
    }
    for (let offset = 0; offset < run.length; offset += width) {
      const piece = run.subarray(offset, offset + width);
      entries.push(entry(hasher.short(piece), piece.length, offset === 0 ? end - start : 0));
    }
  }
  return spaced(entries);
}

/** Powers of two keep the cuts in the same places while a prompt grows. */
function doubledUntil(smallest: number, times: number, length: number): number {
  let width = smallest;
  while (width * times < length) {
    width *= 2;
  }
  return width;
}

function runsOf(count: number): { start: number; end: number }[] {
  const width = doubledUntil(1, MOST_RUNS, count);
  const runs = [];
  let start = 0;
  for (let end = 1; end <= count; end += 1) {
    if (end === 1 || end % width === 0 || end >= count - LAST_ALONE) {
      runs.push({ start, end });
      start = end;
    }
  }
  return runs;
}

async function entry(short: Promise<string>, size: number, items: number): Promise<string> {
  const written = `${await short}:${tokensIn(size)}`;
  return items === 1 ? written : `${written}:${items}`;
}

async function spaced(entries: Promise<string>[]): Promise<string> {
  return (await Promise.all(entries)).join(" ");
}
