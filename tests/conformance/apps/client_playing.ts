// What the TypeScript apps share. Each plays the scenario once for every app name on its command line.
import { Meter } from "cachemeter-client";

export const STEPS = 3;
export const CLAUDE = "claude-sonnet-4-6";
export const BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-6";
export const GPT = "gpt-5.6-sol";
export const QUESTION = "Where is my order?";
export const MARKER = { type: "ephemeral", ttl: "1h" } as const;

/** Its name ends with a route, and then `-plain` or `-streamed`. If `broken` is in it, its system prompt has the time. */
export class App {
  readonly meter: Meter;
  readonly url: string;
  readonly isStreamed: boolean;

  constructor(readonly name: string) {
    this.meter = new Meter({ app: name });
    this.url = `${process.env.PROVIDER_URL}/${name}`;
    this.isStreamed = name.endsWith("-streamed");
  }

  instructions(): string {
    const now = performance.timeOrigin + performance.now();
    return this.name.includes("broken") ? `You help customers. It is ${now}.` : "You help customers.";
  }
}

/** There is no flush: the client sends as the process ends. */
export async function play(routes: Record<string, (app: App) => Promise<unknown>>): Promise<void> {
  for (const name of process.argv.slice(2)) {
    await routes[name.split("-").at(-2) ?? ""](new App(name)).catch(console.error);
  }
}
