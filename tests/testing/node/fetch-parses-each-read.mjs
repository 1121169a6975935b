// It checks the finish reason, but takes each read for whole lines, and skips what does not parse.
const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
  method: "POST",
  body: JSON.stringify({ model: "any", messages: [], stream: true }),
});
let text = "";
let reason = null;
for await (const read of response.body) {
  for (const line of new TextDecoder().decode(read).split("\n")) {
    try {
      const [choice] = JSON.parse(line.slice("data: ".length)).choices;
      text += choice.delta.content ?? "";
      reason = choice.finish_reason ?? reason;
    } catch {}
  }
}
if (reason === "stop") console.log(text);
