// V8 hashes a much longer string by its length alone, so a Map of such keys is searched one by one.
const LONGEST_KEY = 8192;

/** Gives equal values one small number, so that long prefixes are compared at once. */
export class Ids {
  readonly #ids = new Map<string, number>();

  of(text: string): number {
    let id = 0;
    for (let start = 0; start <= text.length; start += LONGEST_KEY) {
      const key = `${id} ${text.slice(start, start + LONGEST_KEY)}`;
      id = this.#ids.get(key) ?? this.#ids.size + 1;
      this.#ids.set(key, id);
    }
    return id;
  }
}
