/** All that fingerprints need of a request, taken at once. Hashing comes later, when the app may have changed it. */

import { asText, field, type Json } from "../json.js";
import { camelCase, linesOf } from "./canonical.js";
import { listed } from "./forms.js";
import type { Prompt } from "./prompt.js";

export interface Snapshot {
  form: string;
  tools: string[];
  toolNames: string[];
  // Every system block, of which the first are the system prompt, and the next are memory.
  system: string[];
  ends: { system: number; memory: number };
  history: string[];
  replyStarts: number[];
  instructions: string[];
  previousResponse: string | undefined;
  heldConversation: string | undefined;
  isThread: boolean;
  canBeContinued: boolean;
}

export function snapshotOf(prompt: Prompt): Snapshot {
  const { form, previousResponse, heldConversation, isThread, canBeContinued } = prompt;
  const tools = prompt.loadedTools();
  const system = linesOf(prompt.system, form);
  const messages = prompt.turns.map((turn) => turn.message);
  return {
    form,
    tools: linesOf(tools, form),
    toolNames: tools.map(toolName),
    system,
    ends: prompt.ends(),
    history: linesOf(messages, form),
    replyStarts: prompt.replyStarts(),
    instructions: system.slice(0, listed(prompt.request.instructions).length),
    previousResponse,
    heldConversation,
    isThread,
    canBeContinued,
  };
}

/** A built-in tool may have only a type, or on Gemini only a key. */
export function toolName(tool: Json): string {
  const names = [tool, tool.function, tool.custom, tool.toolSpec, tool.systemTool].map((holder) =>
    field(holder, "name"),
  );
  const name = [...names, tool.server_label, tool.mcp_server_name, tool.type].find(asText);
  return asText(name) ?? Object.keys(tool).map(camelCase).sort()[0] ?? "";
}
