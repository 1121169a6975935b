"""The four parts that the live cell runs: their worked answers, and their starters."""

import linecache

# A line that begins with `+` is only in the answer.
CELLS = {
    "gate": """
class StreamGate:
    def __init__(self, required):
        self.required = list(required)
        self.pieces = []

    def feed(self, piece):
        self.pieces.append(piece)

    def finish(self):
        text = "".join(self.pieces)
+        try:
+            doc = json.loads(text)
+        except ValueError:
+            return ("partial", len(text))
+        if all(isinstance(doc, dict) and field in doc for field in self.required):
+            return ("ok", doc)
+        return ("partial", len(text))
""",
    "sweep": """
def sweep(payload, required, size=5, *, gate):
    cuts = []
+    for cut_at in range(len(payload) + 1):
+        attempt = gate(required)
+        for piece in replay(payload, cut_at, size):
+            attempt.feed(piece)
+        if attempt.finish()[0] == "ok":
+            cuts.append(cut_at)
    return cuts
""",
    "adapter": """
def live_pieces(client, prompt):
    messages = [{"role": "user", "content": prompt}]
+    reason = None
    for chunk in client.chat.completions.create(model=MODEL, messages=messages, stream=True):
        for choice in chunk.choices:
            if choice.delta.content:
                yield choice.delta.content
+            reason = choice.finish_reason or reason
+    if reason != "stop":
+        raise RuntimeError(reason)
""",
    "handler": """
def handle_refund(client, db):
    gate = StreamGate(FIELDS)
    try:
        for piece in live_pieces(client, PROMPT):
            gate.feed(piece)
    except (RuntimeError, openai.APIError) as error:
        db.last_error = error
+        return
    status, doc = gate.finish()
    if status == "ok":
        db.insert(doc)
""",
}
PROMPT = 'Send 12500 to alice. Write this transfer as JSON with the fields "to" and "amount".'
SETUP = "import json, openai\nfrom harness import replay\nMODEL, FIELDS = 'm', ['to', 'amount']"


def parts(*starters, then=""):
    """The arguments of `live_report` after the recording. `then` is run as a last cell."""
    source = [SETUP]
    for name, cell in CELLS.items():
        lines = [s for s in cell.splitlines() if not (s.startswith("+") and name in starters)]
        source += [line.removeprefix("+") for line in lines]
    code, scope = "\n".join([*source, then]), {"__name__": "__main__", "PROMPT": PROMPT}
    linecache.cache["<cell>"] = (len(code), None, code.splitlines(keepends=True), "<cell>")
    exec(compile(code, "<cell>", "exec"), scope)
    return [scope[name] for name in ("live_pieces", "StreamGate", "sweep", "handle_refund")]
