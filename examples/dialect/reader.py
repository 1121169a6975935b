"""A reader for a made-up API. Copy it to harness/wire/dialects/toy.py.

The API streams Server-Sent Events such as {"toy": "Hel"}, and last {"toy": "", "why": "done"}.
`read` gets each event's JSON. With `field`, a value of the wrong type ends the reply as `error`.
"""

from harness.verdict import Ending
from harness.wire.dialect import Dialect, Route
from harness.wire.draft import Draft
from harness.wire.fields import Json, field, json_text, objects

REASONS = {"done": Ending.complete, "cap": Ending.length}


def read(event: Json, draft: Draft) -> None:
    draft.add_text(field(event, "toy", str))
    for call in objects(event, "calls"):
        draft.start_call(field(call, "name", str), "", json_text(call.get("args")))
    if reason := field(event, "why", str):
        draft.end(reason, REASONS.get(reason, Ending.unknown))


DIALECT = Dialect(
    recognises=lambda event: "toy" in event,
    read=read,
    proof='a why of "done"',
    route=Route("/v1", "/toy", served=("/toy",)),
    cap_field={"": "limits.tokens"},
)
