"""What a release's manual and notebooks show is still there: names, arguments, flags and routes."""

import json
from pathlib import Path

import pytest

from harness import PAYLOAD
from harness.endpoint import PracticeEndpoint
from harness.wire import read_reply
from tests.endpoint.raw import post
from tests.promises.shown import offered, shown

RELEASES = sorted(Path(__file__).parent.glob("*/shown.json"))
ROUTES = {
    "/v1/chat/completions": "openai-chat",
    "/chat/completions": "openai-chat",
    "/fault/ok/v1/chat/completions": "openai-chat",
    "/v1/responses": "openai-responses",
    "/v1/messages": "anthropic",
    "/v1beta/models/m:streamGenerateContent": "gemini",
    "/v1beta/models/m:generateContent": "gemini",
    "/api/chat": "ollama",
    "/api/generate": "ollama",
}


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.parent.name)
def test_nothing_that_a_release_showed_has_gone(release):
    now = offered()
    for name, parts in json.loads(release.read_bytes())["names"].items():
        assert set(parts) <= set(now[name]), name


@pytest.mark.shipped_course
def test_all_that_is_exported_is_shown(root):
    assert offered().keys() - shown(root).keys() == set()


@pytest.mark.parametrize(("path", "dialect"), ROUTES.items())
def test_a_released_route_answers_in_its_dialect(path, dialect):
    with PracticeEndpoint() as endpoint:
        reply = read_reply(post(endpoint.url, path=path).body)
    assert (reply.dialect, reply.text, reply.ending) == (dialect, PAYLOAD, "complete")
