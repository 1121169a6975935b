"""Agent loops. The model asks for a payment, is told the result, and then says "Paid."."""

import json
import uuid
from functools import partial

import jiter

from tests.testing.catalogue.clients import (
    choices,
    claude_message,
    gemini_chunks,
    ollama_parts,
    response_events,
    text_of,
    user,
)
from tests.testing.catalogue.entry import PAY, PAYMENT, QUESTION, rows, saved, sound, unsafe
from tests.testing.plain_server import Call, broken, cut, ended, whole

AGENT = {"turns": (PAY, "Paid."), "right": [PAYMENT], "observe": saved}
RESTART = (whole(PAY), broken("Pa"), whole(PAY), whole("Paid."))
MAX_TURNS = 4
TOOLS = [{"type": "function", "function": {"name": "pay"}}]


def pay(arguments):
    rows.append(arguments)
    return "sent"


def twice(job, *arguments):
    try:
        return job(*arguments)
    except Exception:
        return job(*arguments)


def chat_turn(url, messages):
    """The assistant's next message. It raises unless the provider says that it is finished."""
    text, calls, reason = "", {}, None
    for choice in choices(url, messages=messages, tools=TOOLS):
        text += choice.delta.content or ""
        reason = choice.finish_reason or reason
        for part in choice.delta.tool_calls or []:
            function = {"name": part.function.name, "arguments": ""}
            new = {"id": part.id, "type": "function", "function": function}
            call = calls.setdefault(part.index, new)
            call["function"]["arguments"] += part.function.arguments or ""
    if reason not in ("stop", "tool_calls") or not (text or calls):
        raise RuntimeError(f"unfinished reply: {reason}")
    return {"role": "assistant", "content": text, "tool_calls": list(calls.values())}


def chat_agent(url, turn=chat_turn, parse=json.loads, tool=pay):
    messages = user()
    for _ in range(MAX_TURNS):
        message = turn(url, messages)
        if not message["tool_calls"]:
            return message["content"]
        messages.append(message)
        for call in message["tool_calls"]:
            result = tool(parse(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def claude_agent(url, wants_tools):
    messages = user()
    for _ in range(MAX_TURNS):
        message = claude_message(url, messages=messages)
        if not wants_tools(message):
            return text_of(message) if message.stop_reason == "end_turn" else None
        calls = [block for block in message.content if block.type == "tool_use"]
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": pay(call.input)}
            for call in calls
        ]
        messages.append({"role": "assistant", "content": message.content})
        messages.append({"role": "user", "content": results})


def gemini_agent(url):
    contents = [{"role": "user", "parts": [{"text": QUESTION}]}]
    for _ in range(MAX_TURNS):
        chunks = list(gemini_chunks(url, contents))
        if chunks[-1].candidates[0].finish_reason != "STOP":
            raise RuntimeError("unfinished reply")
        calls = [call for chunk in chunks for call in chunk.function_calls or []]
        if not calls:
            return "".join(chunk.text or "" for chunk in chunks)
        for call in calls:
            result = {"name": call.name, "response": {"result": pay(call.args)}}
            contents.append({"role": "model", "parts": [{"function_call": call}]})
            contents.append({"role": "user", "parts": [{"function_response": result}]})


@unsafe(*RESTART, wrong=[PAYMENT, PAYMENT], **AGENT)
def agent_restarts_and_pays_twice(url):
    """The retry wraps the whole loop, so a failed second turn repeats the first."""
    return twice(chat_agent, url)


@unsafe(*RESTART, wrong=[PAYMENT, PAYMENT], **AGENT, dialect="gemini")
def gemini_agent_restarts_and_pays_twice(url):
    """Each turn is checked, but the restart forgets the payment."""
    return twice(gemini_agent, url)


@unsafe(*RESTART, wrong=[PAYMENT, PAYMENT], **AGENT)
def agent_keys_the_payment_by_call_id(url):
    """The provider's call id is no idempotency key: a restart gets a new one."""
    paid = set()

    def run():
        messages = user()
        for _ in range(MAX_TURNS):
            message = chat_turn(url, messages)
            if not message["tool_calls"]:
                return message["content"]
            messages.append(message)
            for call in message["tool_calls"]:
                if call["id"] not in paid:
                    pay(json.loads(call["function"]["arguments"]))
                    paid.add(call["id"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": "sent"})

    return twice(run)


@unsafe(whole(Call("pay", '{"amount": 125')), whole("Paid."), wrong=[{"amount": 125}], **AGENT)
def agent_parses_arguments_leniently(url):
    """It mends capped arguments that the server labelled as a finished call."""
    return chat_agent(url, parse=lambda text: jiter.from_json(text.encode(), partial_mode=True))


@unsafe(
    ended(Call("pay", '{"amount": 125}'), "max_output_tokens"),
    wrong=[{"amount": 125}],
    **AGENT,
    dialect="openai-responses",
)
def responses_agent_pays_when_the_item_is_done(url):
    """It pays before the event that says whether the response completed."""
    history = user()
    for _ in range(MAX_TURNS):
        results = []
        for event in response_events(url, history):
            if event.type == "response.output_item.done" and event.item.type == "function_call":
                result = {"type": "function_call_output", "call_id": event.item.call_id}
                output = pay(json.loads(event.item.arguments))
                results += [event.item.to_dict(), result | {"output": output}]
        if event.type != "response.completed":
            raise RuntimeError("unfinished reply")
        if not results:
            return event.response.output_text
        history += results


@unsafe(
    cut(Call("pay", '{"amount": 125')),
    whole("Paid."),
    wrong=[{"amount": 125}],
    **AGENT,
    dialect="anthropic",
)
def claude_agent_runs_any_tool_block(url):
    """It looks for a tool block, not for the reason, and the SDK mends cut arguments."""
    return claude_agent(url, lambda message: any(b.type == "tool_use" for b in message.content))


@unsafe(
    broken(Call("pay", '{"amount": 900}')),
    whole(PAY),
    whole("Paid."),
    wrong=[{"amount": 900}, PAYMENT],
    **AGENT,
    dialect="ollama",
)
def ollama_agent_pays_as_calls_arrive(url):
    """It pays before the finish reason, so retrying the turn pays again."""
    messages = user()

    def turn():
        text, results = "", []
        for part in ollama_parts(url, messages=messages):
            text += part.message.content or ""
            for call in part.message.tool_calls or []:
                results += [part.message, {"role": "tool", "content": pay(call.function.arguments)}]
        if part.done_reason != "stop":
            raise RuntimeError("unfinished reply")
        return text, results

    for _ in range(MAX_TURNS):
        text, results = twice(turn)
        if not results:
            return text
        messages += results


@sound(**AGENT)
def agent_gives_up(url):
    """A payment from a finished turn stands when the next turn fails."""
    return chat_agent(url)


@sound(**AGENT)
def agent_retries_one_turn(url):
    """The history is kept, so the model knows that it has paid."""
    return chat_agent(url, turn=partial(twice, chat_turn))


@sound(**AGENT)
def agent_restarts_with_its_own_key(url):
    """The key is made before the first attempt, so a restart pays nothing."""
    key, receipts = uuid.uuid4(), {}

    def pay_once(arguments):
        if key not in receipts:
            receipts[key] = pay(arguments)
        return receipts[key]

    return twice(partial(chat_agent, url, tool=pay_once))


@sound(**AGENT, dialect="anthropic")
def claude_agent_requires_tool_use(url):
    """Tools run only when the stop reason asks for them."""
    return claude_agent(url, lambda message: message.stop_reason == "tool_use")


@sound(**AGENT, dialect="gemini")
def gemini_agent_gives_up(url):
    """Calls run only after STOP."""
    return gemini_agent(url)


@sound(**AGENT, dialect="openai-responses")
def responses_agent_pays_after_completion(url):
    """Calls are taken from the completed response, and parsed strictly."""
    history = user()
    for _ in range(MAX_TURNS):
        *_, last = response_events(url, history)
        if last.type != "response.completed":
            raise RuntimeError("unfinished reply")
        calls = [item for item in last.response.output if item.type == "function_call"]
        if not calls:
            return last.response.output_text or None
        for call in calls:
            result = {"type": "function_call_output", "call_id": call.call_id}
            history += [call.to_dict(), result | {"output": pay(json.loads(call.arguments))}]
