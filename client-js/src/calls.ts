/** What `wrap` and the middleware tell a meter of a call that begins. */

import type { Fields } from "./fields.js";
import type { Json } from "./json.js";
import type { Observation } from "./observation.js";

export interface Call {
  /** The body that goes to the provider, and the name of its form. A call that only fetches a response has none. */
  request?: { body: Json; form: string } | undefined;
  /** What the client or the request says of the call. The app's own fields win. */
  implied: Fields;
  /** If that was before now. */
  began?: number;
  /** Whether keep-warm may send it again, and with which beta header. */
  canBeRepeated?: boolean;
  betas?: string | undefined;
}

export type Begin = (call: Call) => Observation;

/** Called where the app makes the call, so that it can keep the context of that moment. */
export type Watcher = () => Begin;
