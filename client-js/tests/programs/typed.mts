// Compiled as an ES module and as CommonJS, against the packed declarations.
import { assertCaches, Meter, withCacheMarkers } from "cachemeter-client";

const meter = new Meter({ app: "bot", tags: { team: "a" } });
export const length: number = meter.context({ user: 17 }, () => "text").length;
export const isSent: Promise<boolean> = meter.flush();
export const role: "user" | undefined = withCacheMarkers({ messages: [{ role: "user" }] }).messages[0]?.role;
assertCaches([]);
// @ts-expect-error: a misspelt field is caught
meter.record({}, { converstion: "c" });
