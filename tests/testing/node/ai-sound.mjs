import { openai } from "@ai-sdk/openai";
import { streamText } from "ai";

const result = streamText({ model: openai("any"), prompt: "How much?", maxRetries: 0 });
let text = "";
for await (const piece of result.textStream) {
  text += piece;
}
const reason = await result.finishReason;
if (reason !== "stop") throw new Error(`unfinished reply: ${reason}`);
console.log(text);
