// One turn of a conversation that another client began. Takes the request as JSON, and prints the reply's content.
import Anthropic from "@anthropic-ai/sdk";
import { Meter } from "cachemeter-client";

const [app, request] = process.argv.slice(2);
const meter = new Meter({ app, conversation: app });
const reply = await meter.wrap(new Anthropic()).messages.create(JSON.parse(request));
console.log(JSON.stringify(reply.content));
