import OpenAI from "openai";

const stream = await new OpenAI().chat.completions.create({
  model: "any",
  messages: [{ role: "user", content: "How much?" }],
  stream: true,
});
let text = "";
let reason = null;
for await (const chunk of stream) {
  text += chunk.choices[0]?.delta?.content ?? "";
  reason = chunk.choices[0]?.finish_reason ?? reason;
}
if (reason !== "stop") throw new Error(`unfinished reply: ${reason}`);
console.log(text);
