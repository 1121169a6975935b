"""The practice clients answer any request that a student may reasonably make."""

import openai
import pytest

from harness.lessons.props.clients import recorded_client, scripted_client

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
