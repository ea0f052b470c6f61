/** A request's prompt in the order that providers cache it: tools, system, memory, history. */

import { asText, field, isObject, type Json } from "../json.js";
import { listed, readBody, type Turn } from "./forms.js";

export function markerOf(block: Json): Json | undefined {
  return isObject(block.cache_control) ? block.cache_control : undefined;
}

/** A tool's result can have markers inside it. */
export function markersIn(block: Json): Json[] {
  const inner = block.type === "tool_result" ? listed(block.content) : [];
  return [...inner, block].map(markerOf).filter(isObject);
}

export class Prompt {
  readonly tools: Json[];
  readonly system: Json[];
  readonly turns: Turn[];
  readonly historyMarkers: Json[];
  /** The response that it carries on from, by Anthropic's `thread` or OpenAI's `previous_response_id`. */
  readonly previousResponse: string | undefined;
  /** The id of OpenAI's `conversation`. */
  readonly heldConversation: string | undefined;

  /** `form` is the API that the body is for, or the framework whose own messages it holds. */
  constructor(
    readonly request: Json,
    readonly form: string,
  ) {
    ({ tools: this.tools, system: this.system, turns: this.turns } = readBody(request, form));
    this.previousResponse = asText(field(request.thread, "previous_message_id") ?? request.previous_response_id);
    this.heldConversation = asText(field(request.conversation, "id") ?? request.conversation);
    // In a thread that the provider holds, even the first message comes after the history.
    const isContinued = this.previousResponse ?? this.heldConversation;
    while (!isContinued && isFromTheSystem(this.turns[0])) {
      this.system.push(...(this.turns.shift()?.blocks ?? []));
    }
    const blocks = this.turns.flatMap((turn) => turn.blocks);
    this.historyMarkers = [...blocks, request].flatMap(markersIn);
  }

  get markers(): Json[] {
    return [...[...this.tools, ...this.system].flatMap(markersIn), ...this.historyMarkers];
  }

  get isThread(): boolean {
    return isObject(this.request.thread);
  }

  get canBeContinued(): boolean {
    return this.isThread || this.form === "responses";
  }

  /** That of the last marker, or what was asked of OpenAI. */
  ttl(): string | undefined {
    const marker = this.markers.at(-1);
    if (marker) {
      return asText(marker.ttl) ?? "5m";
    }
    const { tools, system, turns, request } = this;
    const blocks = turns.flatMap((turn) => [...turn.blocks, ...listed(turn.message.output)]);
    const breakpoints = [...tools, ...system, ...blocks].map((block) => block.prompt_cache_breakpoint).filter(isObject);
    return asText(breakpoints.at(-1)?.ttl) ?? asText(field(request.prompt_cache_options, "ttl"));
  }

  /** Anthropic leaves a deferred tool out of the prompt until a search finds it. */
  loadedTools(): Json[] {
    return this.tools.filter((tool) => this.form !== "messages" || tool.defer_loading !== true);
  }

  /** How many system blocks there are up to the end of each. Memory lies between the first marker and a later one. */
  ends(): { system: number; memory: number } {
    const marked = this.system.flatMap((block, index) => (markerOf(block) ? [index + 1] : []));
    let memory = this.system.length;
    if ((marked.length > 0 || this.tools.some(markerOf)) && this.historyMarkers.length === 0) {
      memory = marked.at(-1) ?? 0; // what follows the last marker is free to change
    }
    const [first = 0, second] = marked;
    return { system: second === undefined ? memory : first, memory };
  }

  /** Where the model's turns begin. On the Responses API, one turn can be several items. */
  replyStarts(): number[] {
    const isReply = this.turns.map((turn) => isFromTheModel(turn.message));
    return isReply.flatMap((is, index) => (is && !isReply[index - 1] ? [index] : []));
  }
}

function isFromTheSystem(turn: Turn | undefined): boolean {
  return turn?.message.role === "system" || turn?.message.role === "developer";
}

function isFromTheModel({ role, type }: Json): boolean {
  if (role || typeof type !== "string") {
    return role === "assistant" || role === "model";
  }
  return !/_(output|response)$/.test(type);
}
