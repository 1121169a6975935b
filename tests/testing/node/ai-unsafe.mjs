// The usual loop. It ends without an error after a cut, a token cap or an error event.
import { openai } from "@ai-sdk/openai";
import { streamText } from "ai";

const result = streamText({ model: openai("any"), prompt: "How much?", maxRetries: 0 });
let text = "";
for await (const piece of result.textStream) {
  text += piece;
}
console.log(text);
