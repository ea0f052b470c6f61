/** Reading values whose shape is not known: requests and responses come from many SDKs and their versions. */

export type Json = Record<string, unknown>;

export function isObject(value: unknown): value is Json {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Undefined if any step of the path is missing. */
export function field(value: unknown, ...path: string[]): unknown {
  let found = value;
  for (const name of path) {
    found = isObject(found) ? found[name] : undefined;
  }
  return found;
}

export function asText(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}

export function asList(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function isPresent(value: unknown): boolean {
  return value !== undefined && value !== null;
}
