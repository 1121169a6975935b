"""Which requests go to the sweep, which are refused, and what the notes say."""

import json
import socket

import pytest

from harness.testing.fence import rule
from harness.testing.fence.rule import REFUSED, Fence, addresses_of, hosts_in

CHAT = {"model": "m", "messages": []}


def divert(url, body=None, method="POST", reach=()):
    fence = Fence(str)
    fence.reach = hosts_in(reach)
    return fence.divert(
        method, url, body if isinstance(body, bytes) else json.dumps(body).encode()
    ), fence.take_notes("reach=")


@pytest.mark.parametrize(
    "host", ["llm.example", "named.example", "localhost:1", "intranet.example"]
)
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/openai/v1/chat/completions", {}),
        ("/v1beta/models/m:streamGenerateContent", {}),
        ("/v1/projects/p/publishers/anthropic/models/m:rawPredict", {}),
        ("/openai/deployments/d/embeddings", {}),
        ("/model/m%3A0/converse-stream", {}),
        ("/v1/messages", CHAT),
        ("/api/chat", CHAT),
        ("/anything", {"model": "m", "input": "Hello."}),
    ],
)
def test_a_model_call_goes_to_the_sweep_whatever_its_address(host, path, body):
    went, notes = divert(
        f"https://me:secret@{host}{path}?key=secret", body, reach=["named.example"]
    )
    assert went == path
    assert notes == [f"It called {host.partition(':')[0]}{path}. That went to the sweep instead."]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/chat", {"messages": []}),
        ("/v1/messages", {"to": "Ada", "text": "model"}),
        ("/cars", {"model": "T"}),
        ("/surveys/1/responses", {"input": "Yes."}),
        ("/documents/1/embeddings", ["model", "input"]),
    ],
)
def test_an_apps_own_request_is_no_model_call(path, body):
    assert divert(f"http://localhost:1{path}", body) == (None, [])


def test_an_answered_chat_reaches_a_service_of_ours_but_not_a_stranger():
    fields = {"messages": [{"role": "assistant", "content": "12"}]}
    assert divert("http://localhost:1/save", {"model": "m"} | fields) == (None, [])
    assert divert("https://other.example/save", {"model": "m"} | fields)[0] == "/save"


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/responses", b'{"prompt": {"id": "p"}}'),
        ("/v1/messages", b""),
        ("/v1/audio/transcriptions", b"--form"),
        ("/v1/images/generations", b'{"prompt": "a cat"}'),
        ("/v2/chat", CHAT),
        ("/api/chat", b'{"model": "m", "messages": [], "stream": false}'),
    ],
)
def test_a_gateway_in_this_process_is_not_called(server, path, body):
    assert divert(f"http://127.0.0.1:{server.port}{path}", body)[0] == path


def test_our_own_server_may_take_a_models_body_but_a_mock_of_a_provider_is_swept(server):
    assert divert(f"http://127.0.0.1:{server.port}/api/chat", CHAT) == (None, [])
    for path in ("/v1/chat/completions", "/v1/messages", "/v1/responses"):
        assert divert(f"http://127.0.0.1:{server.port}{path}", CHAT)[0]


@pytest.mark.parametrize(
    "host",
    [
        *("localhost", "app.localhost", "db", "nas.local", "host.docker.internal", "DB."),
        *("127.0.0.2", "10.1.2.3", "192.168.0.1", "[::1]", "[fd00::1]", "intranet.example"),
        *("named.example", "eu.named.example"),
    ],
)
def test_the_private_network_and_named_hosts_are_left_alone(host):
    assert divert(f"https://{host}/search", reach=["named.example"]) == (None, [])


@pytest.mark.parametrize(
    "host", ["traces.example", "unnamed.example", "192.0.2.1", "198.18.0.1", "[2001:db8::1]"]
)
def test_any_other_host_is_refused_and_its_path_is_not_shown(host):
    went, [note] = divert(f"https://{host}/bot-secret/send", reach=["named.example"])
    assert went == REFUSED
    assert note == (
        f"It tried to reach {host.strip('[]')}, which the sweep refused. "
        "If that is a service of your own, name it with reach=."
    )


def test_a_key_in_a_models_path_is_not_shown():
    _, [note] = divert("https://llm.example/gsk_4f9a8b7c6d5e4f3a2b1c0d/chat/completions")
    assert "llm.example/.../chat/completions." in note


def test_a_named_provider_is_not_asked_for_its_models():
    assert divert("https://llm.example/v1/models", method="GET", reach="llm.example")[0]
    assert not divert("http://localhost/v1/models", method="GET")[0]


def test_a_host_may_be_named_in_the_usual_ways():
    given = ["A.example", "a.example:8443", "https://me:secret@a.example/x", "*.a.example"]
    assert hosts_in(given) == ["a.example"] * 4
    assert hosts_in("a.example") == ["a.example"]


@pytest.mark.parametrize("given", ["", "*", "a.example,b.example", "a b", "http://[", 7])
def test_what_is_no_host_is_an_error(given):
    with pytest.raises(ValueError, match="must be a name"):
        hosts_in([given])


def test_a_name_is_looked_up_but_not_for_long(monkeypatch):
    assert set(addresses_of("any.example")) == {"127.0.0.1"}
    never = rule.threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: never.wait(60) and [])
    monkeypatch.setattr(rule, "LOOKUP_PATIENCE", 0.01)
    assert addresses_of("any.example") == []
    never.set()
