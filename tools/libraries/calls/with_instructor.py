# mypy: disable-error-code="import-not-found"
import instructor

from libraries.calls import PAYLOAD, Call
from libraries.calls.transfer import MESSAGES, Transfer

TWO = f'{{"tasks": [{PAYLOAD}, {{"to": "bob", "amount": 340}}]}}'


def last_partial(base_url: str) -> object:
    client = instructor.from_provider("openai/any", base_url=base_url, api_key="unused")
    return list(client.create_partial(response_model=Transfer, messages=MESSAGES))[-1]


def iterable(base_url: str) -> object:
    client = instructor.from_provider("openai/any", base_url=base_url, api_key="unused")
    return list(client.create_iterable(response_model=Transfer, messages=MESSAGES)) or None


def safe(base_url: str) -> Transfer | None:
    client = instructor.from_provider("openai/any", base_url=base_url, api_key="unused")
    # This call does not stream. The ones that do give no finish reason with their values.
    transfer, completion = client.create_with_completion(response_model=Transfer, messages=MESSAGES)
    return transfer if completion.choices[0].finish_reason in ("stop", "tool_calls") else None


CALLS = [
    Call("`create_partial`, last item", last_partial, tool="PartialTransfer", partial=True),
    Call(
        "`create_iterable`, a reply of two transfers",
        iterable,
        tool="IterableTransfer",
        partial=True,
        payload=TWO,
    ),
]
SAFE = Call("safe", safe, tool="Transfer")
