export type { Middleware } from "./ai-sdk/middleware.js";
export * from "./check/index.js";
export type { Fields } from "./fields.js";
export { type MarkerOptions, withCacheMarkers } from "./markers.js";
export { Meter, type MeterOptions } from "./meter.js";
export type { KeepWarm } from "./warming.js";
