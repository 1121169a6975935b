// It refuses an unfinished reply that ends cleanly, but keeps what it has if the connection breaks.
const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
  method: "POST",
  body: JSON.stringify({ model: "any", messages: [], stream: true }),
});
let body = "";
let broke = false;
try {
  for await (const read of response.body.pipeThrough(new TextDecoderStream())) body += read;
} catch {
  broke = true;
}
const events = body.split("\n\n").slice(0, -1);
const choices = events
  .filter((event) => event.startsWith("data: {"))
  .flatMap((event) => JSON.parse(event.slice("data: ".length)).choices ?? []);
if (broke || choices.at(-1)?.finish_reason === "stop") {
  console.log(choices.map((choice) => choice.delta.content ?? "").join(""));
}
