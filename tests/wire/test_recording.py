import tracemalloc

import pytest

from harness.wire import Chunk, Recording
from harness.wire import recording as module
from harness.wire.recording import RecordingWriter
from tests.wire.bodies import gemini, sse

BODY = 'data: {"choices": [{"delta": {"content": "é"}, "finish_reason": "stop"}]}\r\n\r\n'.encode()
SPLIT = BODY.index(b"\xa9")
RECORDING = Recording(
    (Chunk(0.1, BODY[:9]), Chunk(0.25, BODY[9:SPLIT]), Chunk(0.5, BODY[SPLIT:])),
    headers={"content-type": "text/event-stream"},
    dialect="openai-chat",
    request={"body": {"max_tokens": 5}},
    note="ünï",
)


@pytest.fixture
def path(tmp_path):
    RECORDING.save(tmp_path / "r.jsonl")
    return tmp_path / "r.jsonl"


def test_a_recording_survives_its_file_and_an_editor(path):
    assert Recording.load(path) == RECORDING
    path.write_bytes(b"\xef\xbb\xbf\r\n" + path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert Recording.load(str(path)) == RECORDING
    assert RECORDING.reply().text == "é"


def test_a_writer_that_never_closes_keeps_what_arrived(path):
    writer = RecordingWriter(path, Recording(()))
    writer.add(Chunk(0.1, BODY[:9]))
    assert Recording.load(path).body == BODY[:9]
    assert "interrupted" in Recording.load(path).stopped
    writer.close("timed out")
    assert "timed out" in Recording.load(path).reply().why


def test_a_file_cut_anywhere_after_its_head_keeps_its_whole_chunks(path):
    data = path.read_bytes()
    for cut in range(data.index(b"\n"), len(data) - 1, 3):
        path.write_bytes(data[:cut])
        loaded = Recording.load(path)
        assert BODY.startswith(loaded.body)
        assert loaded.stopped


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('recording": 1', 'recording": 2', "version 2.*Upgrade"),
        ('"status": 200', '"status": "200"', "line 1.*'status'"),
        ('"at": 0.1,', '"at": 0.1', "line 2"),
        ('"at": 0.25', '"at": NaN', "line 3.*not a time"),
        ('"base64": "', '"base64": "!', "line 3"),
        ('"stopped": null}', '"stopped": null}\n{}', "after the end"),
    ],
)
def test_a_damaged_file_names_the_line(path, old, new, message):
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(ValueError, match=message):
        Recording.load(path)


def test_a_file_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(module, "MAX_FILE_BYTES", 10)
    with pytest.raises(ValueError, match="larger than the limit"):
        Recording.load(path)


def test_no_key_or_cookie_is_kept(path):
    names = ["Set-Cookie", "Authorization", "X-Api-Key", "x-goog-api-key", "X-Amz-Security-Token"]
    kept = {"retry-after": "3", "x-ratelimit-remaining-tokens": "9"}
    request = {"url": "https://me:SECRET@host/v1?key=SECRET", "body": {"api_key": "SECRET"}}
    recording = Recording((), headers=dict.fromkeys(names, "SECRET") | kept, request=request)
    assert recording.headers == kept
    recording.headers["cookie"] = "SECRET"
    recording.save(path)
    assert b"SECRET" not in path.read_bytes()


@pytest.mark.parametrize(
    "fields",
    [
        {"a_name_that_nobody_foresaw": "SECRET"},
        {"pin": ["SECRET"], "parameters": {"api_key": "SECRET"}},
        {"extra_headers": {"X-Custom": "SECRET"}},
        {"tools": [{"type": "mcp", "server_url": "https://h/SECRET", "authorization": "SECRET"}]},
        {"format": {"properties": {"password": "SECRET"}}},
        {"prompt": "Open postgres://me:SECRET/#SECRET@host/db for me."},
        {"prompt": "Open redis://:SECRET@SECRET@host:6379/0 for me."},
        {"messages": ({"content": [{"image_url": {"url": "https://h/a.png?sig=SECRET"}}]},)},
    ],
)
def test_only_request_fields_that_are_known_to_be_safe_are_saved(path, fields):
    kept = {"model": "m", "temperature": 0, "input": "See https://h:80/a?b=c@d, or me@h."}
    Recording((), request={"body": kept | fields}).save(path)
    assert b"SECRET" not in path.read_bytes()
    assert kept.items() <= Recording.load(path).request["body"].items()


def test_an_older_file_opens_with_all_its_fields_and_is_filtered_when_saved_again(path):
    path.write_bytes(path.read_bytes().replace(b'"max_tokens"', b'"mirostat": 2, "max_tokens"'))
    loaded = Recording.load(path)
    assert loaded.request == {"body": {"mirostat": 2, "max_tokens": 5}}
    loaded.save(path)
    assert Recording.load(path) == RECORDING


def test_a_raw_body_is_one_chunk_and_curl_headers_are_split_off(path):
    path.write_bytes(BODY)
    assert Recording.load(path) == Recording((Chunk(0.0, BODY),))
    top = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 429 \r\nRetry-After: 3\r\nset-cookie: a\r\n\r\n"
    path.write_bytes(top + BODY)
    loaded = Recording.load(path)
    assert (loaded.status, loaded.headers, loaded.body) == (429, {"retry-after": "3"}, BODY)
    assert loaded.reply().ending == "error"


def test_an_early_stop_is_not_trusted_when_the_capture_broke():
    chunks = (Chunk(0.1, sse(gemini("a", "STOP"))),)
    assert Recording(chunks).reply().ending == "complete"
    assert Recording(chunks, stopped="reset").reply().ending == "cut"


def test_loading_a_small_file_reserves_little_memory(tmp_path):
    """Linux reserves memory for free. Windows is so slow at it that checks ran out of time."""
    Recording((Chunk(0.0, b"data: {}"),)).save(tmp_path / "small")
    tracemalloc.start()
    try:
        Recording.load(tmp_path / "small")
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()
