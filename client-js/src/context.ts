/** Fields that hold for the calls made inside a function. */

import { warnOnce } from "./faults.js";
import type { Fields } from "./fields.js";
import { field } from "./json.js";
import { asyncStorageClass, type Storage } from "./runtime.js";

/** Each meter's fields. One storage serves them all, since Node never frees one, and each slows every promise. */
type Scope = ReadonlyMap<object, Fields>;

/** Holds only until the function first waits. Any longer, and concurrent requests would get each other's fields. */
class SynchronousStorage implements Storage<Scope> {
  #scope: Scope | undefined;

  getStore(): Scope | undefined {
    return this.#scope;
  }

  run<Result>(scope: Scope, action: () => Result): Result {
    const outer = this.#scope;
    this.#scope = scope;
    try {
      return action();
    } finally {
      this.#scope = outer;
    }
  }
}

let storage: Storage<Scope> | undefined;

function newStorage(): Storage<Scope> {
  const AsyncStorage = asyncStorageClass();
  if (AsyncStorage) {
    return new AsyncStorage<Scope>();
  }
  warnOnce("Cachemeter found no AsyncLocalStorage, so a context holds only until its function first waits.");
  return new SynchronousStorage();
}

function inScope<Result>(scope: Scope, action: () => Result): Result {
  storage ??= newStorage();
  return storage.run(scope, action);
}

export function fieldsOf(meter: object): Fields | undefined {
  return storage?.getStore()?.get(meter);
}

export function withFields<Result>(meter: object, fields: Fields, action: () => Result): Result {
  const scope = new Map(storage?.getStore()).set(meter, fields);
  const result = inScope(scope, action);
  if (typeof field(result, "runUntilDone") === "function") {
    keepInScope(result as AsyncIterable<unknown>, scope);
  }
  return result;
}

/** Anthropic's tool runner makes no call until it is awaited or iterated, which may be outside the function. */
function keepInScope(runner: AsyncIterable<unknown>, scope: Scope): void {
  const iterate = runner[Symbol.asyncIterator].bind(runner);
  runner[Symbol.asyncIterator] = () => {
    const iterator = iterate();
    const next = iterator.next.bind(iterator);
    iterator.next = () => inScope(scope, next);
    return iterator;
  };
}
