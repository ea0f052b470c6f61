/** Servers on loopback: a provider with Anthropic's and OpenAI's APIs, and a stand-in for Cachemeter. */

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { gunzipSync } from "node:zlib";
import { Meter, type MeterOptions } from "../../src/index.js";
import { type Loose, replyTo } from "./replies.js";

type Handler = (body: Loose, response: ServerResponse, request: IncomingMessage) => void;

async function serve(t: TestContext, handle: Handler): Promise<string> {
  const server = createServer(async (request, response) => {
    const sent = await buffer(request);
    const text = String(request.headers["content-encoding"] === "gzip" ? gunzipSync(sent) : sent);
    handle(text ? JSON.parse(text) : {}, response, request);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export function answer(response: ServerResponse, status: number, body: unknown, headers = {}): void {
  response.writeHead(status, { "Content-Type": "application/json", ...headers }).end(JSON.stringify(body));
}

export class Provider {
  url = "";
  requests: Loose[] = [];
  betas: unknown[] = [];
  /** Statuses to refuse the next requests with. */
  refusals: number[] = [];
  /** Streams stop after this many events, and then hang or break off. */
  stop: { after: number; by: "hanging" | "breaking" } | undefined;
  change: (reply: Loose) => void = () => undefined;

  static async start(t: TestContext): Promise<Provider> {
    const provider = new Provider();
    provider.url = await serve(t, (body, response, request) => provider.handle(body, response, request));
    return provider;
  }

  private handle(body: Loose, response: ServerResponse, request: IncomingMessage): void {
    this.requests.push(body);
    this.betas.push(request.headers["anthropic-beta"]);
    const status = this.refusals.shift();
    if (status) {
      answer(response, status, { error: { type: "refused", message: "No." } }, { "retry-after-ms": "1" });
      return;
    }
    const id = `req_${this.requests.length}`;
    const headers = { "request-id": id, "x-request-id": id };
    const { whole, events } = replyTo(request.url ?? "", body, this.requests.length);
    this.change(whole);
    if (!body.stream) {
      answer(response, 200, whole, headers);
      return;
    }
    const lines = events.map(
      (event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`,
    );
    response.writeHead(200, { "Content-Type": "text/event-stream", ...headers });
    response.write(lines.slice(0, this.stop?.after).join(""));
    if (!this.stop) {
      response.end(whole.choices ? "data: [DONE]\n\n" : "");
    } else if (this.stop.by === "breaking") {
      setTimeout(() => response.destroy(), 50);
    }
  }
}

export class Collector {
  url = "";
  batches: Loose[][] = [];
  records: Loose[] = [];
  /** Returns true if it has taken the request in hand. */
  intercept: (batch: Loose, response: ServerResponse, request: IncomingMessage) => boolean = () => false;

  static async start(t: TestContext): Promise<Collector> {
    const collector = new Collector();
    collector.url = await serve(t, (batch, response, request) => {
      collector.batches.push(batch);
      if (!collector.intercept(batch, response, request)) {
        collector.records.push(...batch);
        answer(response, 200, { rejected: [] });
      }
    });
    return collector;
  }
}

export async function start(t: TestContext, options: MeterOptions = {}) {
  const provider = await Provider.start(t);
  t.after(() => meter.flush()); // before the collector closes
  const collector = await Collector.start(t);
  const meter: Meter = new Meter({ url: collector.url, key: "secret", ...options });
  const warn = t.mock.method(console, "warn", () => undefined);
  return {
    provider,
    collector,
    meter,
    warnings: () => warn.mock.calls.map((call) => String(call.arguments[0])),
    async sent(): Promise<Loose[]> {
      await meter.flush();
      return collector.records;
    },
  };
}

export async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all = [];
  for await (const item of items) {
    all.push(item);
  }
  return all;
}

/** A record's counts, with a stream's events folded into one. */
export function usageOf(record: Loose): Loose {
  const events: Loose[] = [record.response].flat();
  return Object.assign({}, ...events.map((event) => (event.message ?? event.response ?? event).usage));
}

export function segment(record: Loose, name: string): Loose {
  return record.segments.find((found: Loose) => found.name === name);
}
