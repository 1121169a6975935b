"""The practice clients answer any request that a student may reasonably make."""

import openai
import pytest

from harness.endpoint import PracticeEndpoint, capture
from harness.lessons.props.clients import recorded_client, scripted_client
from tests.endpoint.raw import DIALECTS

MESSAGES = {
    "none": ([], ""),
    "no content": ([{"role": "user"}], ""),
    "null content": ([{"role": "user", "content": None}], ""),
    "a system message last": ([{"role": "user", "content": "a"}, {"role": "system"}], "a"),
    "parts": ([{"role": "user", "content": [{"text": "a"}, {"type": "image_url"}]}], "a"),
    "bare text": ("hi", ""),
    "a list of text": (["hi"], ""),
}


def streamed(client, messages=(), **options):
    stream = client.chat.completions.create(model="m", messages=messages, stream=True, **options)
    choices = [choice for chunk in stream for choice in chunk.choices]
    return "".join(choice.delta.content or "" for choice in choices), choices[-1].finish_reason


@pytest.mark.parametrize(("messages", "prompt"), MESSAGES.values(), ids=MESSAGES)
def test_any_messages_get_the_reply(messages, prompt):
    assert streamed(scripted_client(["1", "2"], "stop"), messages) == ("12", "stop")
    assert streamed(scripted_client(None, "stop"), messages) == (prompt, "stop")
    assert streamed(recorded_client("whole"), messages) == streamed(recorded_client("whole"))


@pytest.mark.parametrize("name", ["whole", "capped"])
def test_a_request_with_no_stream_gets_the_same_reply_at_once(name):
    [choice] = recorded_client(name).chat.completions.create(model="m", messages=[]).choices
    assert (choice.message.content, choice.finish_reason) == streamed(recorded_client(name))


@pytest.mark.parametrize(
    ("reason", "quirk", "error"),
    [(None, None, openai.APIConnectionError), ("stop", "error", openai.InternalServerError)],
)
def test_with_no_stream_a_broken_reply_raises(reason, quirk, error):
    with pytest.raises(error):
        scripted_client(["1"], reason, quirk=quirk).chat.completions.create(model="m", messages=[])


def test_the_stream_helper_works():
    with scripted_client(["1", "2"], "stop").chat.completions.stream(model="m", messages=[]) as s:
        assert s.get_final_completion().choices[0].message.content == "12"


@pytest.mark.parametrize(("pieces", "reason"), [([], "stop"), (["1", "2"], None)])
def test_a_quirk_loses_no_text(pieces, reason):
    client = scripted_client(pieces, reason, quirk="text with reason")
    assert streamed(client) == ("".join(pieces), reason)


def test_another_api_is_refused_in_plain_words():
    with pytest.raises(openai.NotFoundError, match="answers only"):
        scripted_client(["1"], "stop").models.list()


def replayed(dialect, fault, **options):
    with PracticeEndpoint('{"n": 12}', faults=[fault], **options) as endpoint:
        return recorded_client(capture(endpoint.url, "m", "hi", dialect=dialect))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_recording_keeps_its_ending_in_any_dialect(dialect):
    for fault, reason in {"ok": "stop", "cap@9": "length", "cut@9": None}.items():
        assert streamed(replayed(dialect, fault)) == ('{"n": 12}', reason)
    for fault, error, words in [
        ("reset", openai.APIConnectionError, "Connection"),
        ("error", openai.APIError, "overloaded, on purpose"),
        ("429", openai.RateLimitError, "says 429"),
        ("502", openai.InternalServerError, "Bad Gateway"),
    ]:
        with pytest.raises(error) as caught:
            streamed(replayed(dialect, fault))
        assert words in (caught.value.response.text if fault.isdigit() else str(caught.value))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_recording_keeps_its_tool_call(dialect):
    client = replayed(dialect, "ok", tool="pay")
    assert streamed(client) == ("", "tool_calls")
    [choice] = client.chat.completions.create(model="m", messages=[]).choices
    [call] = choice.message.tool_calls
    assert (call.function.name, call.function.arguments.replace(" ", "")) == ("pay", '{"n":12}')
