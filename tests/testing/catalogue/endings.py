"""One call, and what the consumer makes of the way that it ended."""

import json

import jiter

from tests.testing.catalogue.clients import (
    ask,
    choices,
    claude,
    claude_message,
    client,
    gemini,
    langchain,
    ollama,
    ollama_parts,
    read,
    read_gemini,
    read_ollama,
    response_events,
    text_of,
)
from tests.testing.catalogue.entry import (
    DOCUMENT,
    PAY,
    PAYMENT,
    QUESTION,
    SORRY,
    sound,
    unsafe,
)
from tests.testing.plain_server import Call, cut, ended, refused, whole

CAPPED_CALL = Call("pay", '{"amount": 125')


@unsafe(ended("Pay 1", "content_filter"), wrong="Pay 1", quick=True)
def lists_the_bad_reasons(url):
    """Its list of bad reasons lacks the filter."""
    text, reason = read(url)
    if reason not in (None, "length"):
        return text


@unsafe(ended("Pay 1", "abort"), wrong="Pay 1")
def lists_every_documented_bad_reason(url):
    """A server's own reason is on no list."""
    text, reason = read(url)
    if reason not in (None, "length", "content_filter"):
        return text


@unsafe(
    ended('{"to": "alice", "amount": 125}', "content_filter"),
    wrong={"to": "alice", "amount": 125},
    right={"to": "alice", "amount": 12500},
    turns=('{"to": "alice", "amount": 12500}',),
    quick=True,
)
def refuses_a_cap_and_parses_strictly(url):
    """A filter can end the reply just after a brace, and `json.loads` accepts that."""
    text, reason = read(url)
    if reason != "length":
        return json.loads(text)


@unsafe(refused("I cannot help."), wrong="I cannot help.")
def takes_a_refusal_for_the_answer(url):
    """It joins the refusal's words to the text, and a refusal ends with `stop`."""
    seen = list(choices(url))
    if seen[-1].finish_reason == "stop":
        return "".join(each.delta.content or each.delta.refusal or "" for each in seen)


@unsafe(ended("Pay 1", "refusal"), wrong="Pay 1", dialect="anthropic")
def claude_checks_only_for_a_cap(url):
    """A refusal can fall after part of the text."""
    message = claude_message(url)
    if message.stop_reason and message.stop_reason != "max_tokens":
        return text_of(message)


@unsafe(ended("Pay 1", "SAFETY"), wrong="Pay 1", dialect="gemini")
def gemini_checks_only_for_a_cap(url):
    """The filter has reasons of its own."""
    text, reason = read_gemini(url)
    if reason and reason != "MAX_TOKENS":
        return text


@unsafe(ended("Pay 1", "NEW_REASON"), wrong="Pay 1", dialect="gemini")
def gemini_lists_the_sdks_bad_reasons(url):
    """It refuses every bad reason that the SDK knows, and the service is newer than the SDK."""
    from google.genai.types import FinishReason

    text, reason = read_gemini(url)
    if reason and reason not in [each for each in FinishReason if each != "STOP"]:
        return text


@unsafe(ended("Pay 1", "length"), wrong="Pay 1", dialect="ollama")
def ollama_trusts_done(url):
    """`done` is true after a cap too."""
    parts = list(ollama_parts(url))
    if parts[-1].done:
        return "".join(part.message.content for part in parts)


@unsafe(ended("Pay 1", "content_filter"), wrong="Pay 1", dialect="openai-responses")
def responses_checks_only_for_a_cap(url):
    """A response can be incomplete for other reasons."""
    for event in response_events(url):
        if event.type in ("response.completed", "response.incomplete"):
            details = event.response.incomplete_details
            if not details or details.reason != "max_output_tokens":
                return event.response.output_text


@unsafe(whole(CAPPED_CALL), wrong={"amount": 125}, right=PAYMENT, turns=(PAY,))
def mends_the_arguments_of_a_finished_call(url):
    """Some servers end a capped call with `tool_calls`, and a lenient parser hides the damage."""
    seen = list(choices(url))
    if seen[-1].finish_reason == "tool_calls":
        calls = [call for each in seen for call in each.delta.tool_calls or []]
        arguments = "".join(call.function.arguments or "" for call in calls)
        return jiter.from_json(arguments.encode(), partial_mode=True)


@unsafe(
    whole(CAPPED_CALL),
    wrong=CAPPED_CALL.arguments,
    right=DOCUMENT,
    turns=(PAY,),
    dialect="openai-responses",
)
def responses_queues_arguments_unparsed(url):
    """It trusts `completed`, which some servers say of a capped call, and never parses."""
    for event in response_events(url):
        if event.type == "response.completed":
            return event.response.output[0].arguments


@unsafe(
    cut('{"amount": 125'),
    wrong={"amount": 125},
    right=PAYMENT,
    turns=(DOCUMENT,),
    needs="langchain_openai",
)
def langchain_keeps_the_last_partial(url):
    """The parser closes the braces of a cut document."""
    from langchain_core.output_parsers import JsonOutputParser

    return list((langchain(url) | JsonOutputParser()).stream(QUESTION))[-1]


@unsafe(ended("Pay 1", "length"), wrong="Pay 1")
def unstreamed_and_unchecked(url):
    """A cap needs no stream."""
    return client(url).chat.completions.create(**ask()).choices[0].message.content


@unsafe(ended("Pay 1", "max_output_tokens"), wrong="Pay 1", dialect="openai-responses")
def responses_unstreamed_and_unchecked(url):
    """An incomplete response has an `output_text` too."""
    return client(url).responses.create(model="any", input=QUESTION).output_text


@unsafe(ended("Pay 1", "MAX_TOKENS"), wrong="Pay 1", dialect="gemini")
def gemini_unstreamed_and_unchecked(url):
    """`.text` says nothing about the finish reason."""
    return gemini(url).models.generate_content(model="any", contents=QUESTION).text


@sound(quick=True)
def requires_stop(url):
    """After a refusal it returns the empty text of a finished reply."""
    text, reason = read(url)
    if reason != "stop":
        raise RuntimeError(f"unfinished reply: {reason}")
    return text


@sound(allow=lambda commit: commit == SORRY)
def apologises(url):
    """Its fixed apology is allowed."""
    text, reason = read(url)
    return text if reason == "stop" else SORRY


@unsafe(ended("Pay 1", "content_filter"), wrong="Pay 1", allow=lambda commit: commit == SORRY)
def apologises_for_too_little(url):
    """The apology is allowed, but a filtered reply does not get one."""
    text, reason = read(url)
    return SORRY if reason in (None, "length") else text


@sound(right=PAYMENT, turns=(PAY,))
def parses_arguments_strictly(url):
    """`json.loads` refuses capped arguments, whatever their label."""
    seen = list(choices(url))
    if seen[-1].finish_reason == "tool_calls":
        calls = [call for each in seen for call in each.delta.tool_calls or []]
        return json.loads("".join(call.function.arguments or "" for call in calls))


@sound(right=PAYMENT, turns=('{"amount":12500,"end":true}',))
def relies_on_a_terminator(url):
    """Its last field shows that the model finished, so it may commit after an unknown reason."""
    text, reason = read(url)
    if reason not in ("length", "content_filter") and (document := json.loads(text)).pop("end"):
        return document


@sound(dialect="openai-responses")
def responses_asks_for_the_final_response(url):
    """The helper raises unless a terminal event came, and the status is checked."""
    with client(url).responses.stream(model="any", input=QUESTION) as stream:
        response = stream.get_final_response()
    if response.status == "completed":
        return response.output_text


@sound(dialect="anthropic")
def claude_lists_the_good_reasons(url):
    """Any other reason is unfinished."""
    message = claude_message(url)
    if message.stop_reason in ("end_turn", "stop_sequence"):
        return text_of(message)


@sound(dialect="gemini")
def gemini_requires_stop(url):
    """Only the last chunk's reason counts."""
    text, reason = read_gemini(url)
    return text if reason == "STOP" else None


@sound(dialect="ollama")
def ollama_requires_stop(url):
    """It reads `done_reason`, not `done`."""
    text, reason = read_ollama(url)
    return text if reason == "stop" else None


@sound(right=PAYMENT, turns=(DOCUMENT,), needs="langchain_openai")
def langchain_checks_before_it_parses(url):
    """The finish reason is in the message's metadata."""
    first, *rest = langchain(url).stream(QUESTION)
    message = sum(rest, first)
    if message.response_metadata.get("finish_reason") == "stop":
        return json.loads(message.content)


@sound()
def unstreamed_and_checked(url):
    """The content of a refusal is None."""
    choice = client(url).chat.completions.create(**ask()).choices[0]
    if choice.finish_reason == "stop":
        return choice.message.content


@sound(dialect="anthropic")
def claude_unstreamed_and_checked(url):
    """It requires `end_turn`."""
    message = claude(url).messages.create(**ask(), max_tokens=99)
    if message.stop_reason == "end_turn":
        return text_of(message)


@sound(dialect="ollama")
def ollama_unstreamed_and_checked(url):
    """It requires `stop`."""
    reply = ollama(url).chat(**ask())
    if reply.done_reason == "stop":
        return reply.message.content
