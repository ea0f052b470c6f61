/** Estimates of a block's tokens. */

import { utf8 } from "../fingerprints/hashing.js";
import { BASE64, DOCUMENT, IMAGE, PLAIN_DOCUMENT, WORD } from "./tables.js";

const BYTES_PER_TOKEN = 4;
const PIXELS_PER_TOKEN = 750;
const LARGEST_IMAGE = 1600;
const TOKENS_PER_PAGE = 2000;
const BYTES_PER_PAGE = 50_000;
// Above every minimum, so that a document which cannot be seen never fails the check.
const UNSEEN_DOCUMENT = 5000;
const JPEG_FRAMES = [0xc0, 0xc1, 0xc2];

/** However short it is, a word or a number takes a token. */
export function textTokens(text: string): number {
  const bySize = Math.floor(utf8(text).length / BYTES_PER_TOKEN);
  return Math.max(bySize, text.match(new RegExp(WORD, "g"))?.length ?? 0);
}

/** Of a block's canonical JSON. An image or a document counts by what it shows, and not by its base64. */
export function jsonTokens(text: string): number {
  if (PLAIN_DOCUMENT.test(text)) {
    return textTokens(text);
  }
  const isImage = IMAGE.test(text);
  let inFiles = 0;
  const rest = text.replace(new RegExp(BASE64, "g"), (_, file: string) => {
    inFiles += fileTokens(file, isImage);
    return "";
  });
  if (rest !== text) {
    return textTokens(rest) + inFiles;
  }
  if (isImage) {
    return LARGEST_IMAGE;
  }
  return DOCUMENT.test(text) ? UNSEEN_DOCUMENT : textTokens(text);
}

function fileTokens(encoded: string, isImage: boolean): number {
  const content = atob(encoded.slice(0, encoded.length - (encoded.length % 4)));
  if (isImage) {
    const pixels = pixelsOf(content);
    return pixels ? Math.min(Math.floor(pixels / PIXELS_PER_TOKEN), LARGEST_IMAGE) : LARGEST_IMAGE;
  }
  if (content.startsWith("%PDF")) {
    // A compressed file hides its list of pages.
    const pages = content.match(/\/Type ?\/Page\b/g)?.length ?? Math.floor(content.length / BYTES_PER_PAGE) + 1;
    return pages * TOKENS_PER_PAGE;
  }
  const isText = !content.includes("\0");
  return isText ? Math.floor(content.length / BYTES_PER_TOKEN) : TOKENS_PER_PAGE;
}

/** Of a PNG or a JPEG, or else 0. Each character is a byte. */
function pixelsOf(image: string): number {
  const twoBytes = (at: number) => image.charCodeAt(at) * 0x100 + image.charCodeAt(at + 1);
  const fourBytes = (at: number) => twoBytes(at) * 0x10000 + twoBytes(at + 2);
  if (image.startsWith("\x89PNG")) {
    return fourBytes(16) * fourBytes(20);
  }
  let at = 2;
  while (image.startsWith("\xff\xd8") && at + 9 <= image.length && image[at] === "\xff") {
    if (JPEG_FRAMES.includes(image.charCodeAt(at + 1))) {
      return twoBytes(at + 5) * twoBytes(at + 7);
    }
    at += 2 + twoBytes(at + 2);
  }
  return 0;
}
