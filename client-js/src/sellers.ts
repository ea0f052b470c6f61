/** Who bills a call. Where nobody is named here, the server works it out from the model. */

import type { Fields } from "./fields.js";
import { asText } from "./json.js";

const CLOUDS = { bedrock: /bedrock/i, vertex: /vertex|aiplatform\.googleapis/i, azure: /azure|foundry/i };
const HOSTS = new Map([
  ["openrouter.ai", "openrouter"],
  ["api.perplexity.ai", "perplexity"],
  ["api.groq.com", "groq"],
  ["api.cerebras.ai", "cerebras"],
  ["api.together.xyz", "together"],
  ["api.fireworks.ai", "fireworks"],
]);
const CLOUD_HOST = /\.(amazonaws\.com|api\.aws|googleapis\.com|azure\.com)$/;

export interface Route {
  /** Of the client's class, or the AI SDK's provider. */
  name: string;
  url: unknown;
  model: unknown;
  region?: unknown;
}

export function sellerOf({ name, url, model, region }: Route): Fields {
  const address = asText(url) ?? "";
  const host = /^https?:\/\/([^/:]+)/.exec(address)?.[1] ?? "";
  // A bundler may have renamed the class, so the host counts too.
  const clues = CLOUD_HOST.test(host) ? `${name} ${host}` : name;
  const [cloud] = Object.entries(CLOUDS).find(([, pattern]) => pattern.test(clues)) ?? [];
  if (cloud === "bedrock" || cloud === "vertex") {
    // Only the requested id says which region's price applies.
    const location = asText(region) ?? /\/locations\/([^/]+)/.exec(address)?.[1];
    return { provider: cloud, model: asText(model), region: location };
  }
  return { provider: cloud ?? HOSTS.get(host) };
}
