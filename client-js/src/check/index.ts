/**
 * Checks that an app's requests would hit the cache. It sends nothing. See docs/check.md.
 * The Python client's `check` package has the same files, and both pass client/check-cases.json.
 */

export { assertCaches, type CheckOptions, checkRequests } from "./checker.js";
export type { CheckReport, Finding, RequestUsage } from "./report.js";
