"""Estimates of a block's tokens."""

import base64
import re
import struct

from cachemeter_client.blocks import BYTES_PER_TOKEN

PIXELS_PER_TOKEN, LARGEST_IMAGE = 750, 1600
TOKENS_PER_PAGE, BYTES_PER_PAGE = 2000, 50_000
# Above every minimum, so that a document which cannot be seen never fails the check.
UNSEEN_DOCUMENT = 5000

BASE64 = re.compile(r'(?:"data":"|"bytes":"|;base64,)([A-Za-z0-9+/]{64,})')
IMAGE = re.compile(r'"type":"(?:input_)?image(?:_url)?"|"image":\{|"mimeType":"image/')
DOCUMENT = re.compile(r'"type":"(?:document|file|input_file)"|"document":\{|"fileData":\{')
PLAIN_DOCUMENT = re.compile(r'"media_type":"text/plain"|"type":"content"')
WORD = re.compile(r"[^ ,\t\r\n]+")
PAGE = re.compile(rb"/Type ?/Page\b")
JPEG_FRAMES = (0xC0, 0xC1, 0xC2)


def text_tokens(text: str) -> int:
    """However short it is, a word or a number takes a token."""
    by_size = len(text.encode(errors="surrogatepass")) // BYTES_PER_TOKEN
    return max(by_size, len(WORD.findall(text)))


def json_tokens(text: str) -> int:
    """Of a block's canonical JSON. An image or a document counts by what it shows, and not by its base64."""
    if PLAIN_DOCUMENT.search(text):
        return text_tokens(text)
    is_image = bool(IMAGE.search(text))
    files = BASE64.findall(text)
    if files:
        return text_tokens(BASE64.sub("", text)) + sum(file_tokens(file, is_image) for file in files)
    if is_image:
        return LARGEST_IMAGE
    return UNSEEN_DOCUMENT if DOCUMENT.search(text) else text_tokens(text)


def file_tokens(encoded: str, is_image: bool) -> int:
    content = base64.b64decode(encoded[: len(encoded) // 4 * 4])
    if is_image:
        pixels = pixels_of(content)
        return min(pixels // PIXELS_PER_TOKEN, LARGEST_IMAGE) if pixels else LARGEST_IMAGE
    if content.startswith(b"%PDF"):
        # A compressed file hides its list of pages.
        pages = len(PAGE.findall(content)) or len(content) // BYTES_PER_PAGE + 1
        return pages * TOKENS_PER_PAGE
    is_text = b"\0" not in content
    return len(content) // BYTES_PER_TOKEN if is_text else TOKENS_PER_PAGE


def pixels_of(image: bytes) -> int:
    """Of a PNG or a JPEG, or else 0."""
    if image.startswith(b"\x89PNG"):
        width, height = struct.unpack_from(">II", image, 16)
        return int(width * height)
    at = 2
    while image.startswith(b"\xff\xd8") and at + 9 <= len(image) and image[at] == 0xFF:
        length, height, width = struct.unpack_from(">HxHH", image, at + 2)
        if image[at + 1] in JPEG_FRAMES:
            return int(width * height)
        at += 2 + length
    return 0
