// The usual loop. It ends without an error after a cut or a token cap.
import OpenAI from "openai";

const stream = await new OpenAI().chat.completions.create({
  model: "any",
  messages: [{ role: "user", content: "How much?" }],
  stream: true,
});
let text = "";
for await (const chunk of stream) {
  text += chunk.choices[0]?.delta?.content ?? "";
}
console.log(text);
