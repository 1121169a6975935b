"""A program written against a release keeps working: its names, arguments, flags and routes."""

import copy
import json
from pathlib import Path

import pytest

from harness import PAYLOAD
from harness.endpoint import PracticeEndpoint
from harness.wire import read_reply
from tests.endpoint.raw import post
from tests.promises.surface import EXPORTING, breaks, describe, documented

RELEASES = {
    path.parent.name: json.loads(path.read_bytes())
    for path in Path(__file__).parent.glob("*/surface.json")
}
# Exports that no release has yet. Once released, a name is kept for good, so add few.
UNRELEASED = {
    "harness.classroom.mine",
    "harness.classroom.with_our_parts",
    "harness.views.live_report",
}
# Defaults that were unsafe, and what they are now. CHANGELOG.md has the upgrade step for each.
NEW_DEFAULTS = {"hold_back": "True"}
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


@pytest.fixture(scope="module")
def now():
    return describe()


@pytest.mark.parametrize("release", RELEASES)
def test_nothing_that_was_released_is_broken(release, now):
    released = copy.deepcopy(RELEASES[release])
    for each in (each for parameters in released["calls"].values() for each in parameters):
        if each["name"] in NEW_DEFAULTS:
            each["default"] = NEW_DEFAULTS[each["name"]]
    assert list(breaks(released, now)) == []


def exports(surface):
    return {f"{module}.{name}" for module in EXPORTING for name in surface["names"][module]}


def test_nothing_is_exported_by_accident(now):
    assert exports(now) == UNRELEASED.union(*map(exports, RELEASES.values()))


def test_every_export_list_is_pinned(root):
    files = (path for path in root.glob("harness/**/*.py") if b"__all__" in path.read_bytes())
    modules = {".".join(path.relative_to(root).with_suffix("").parts) for path in files}
    listed = {module.removesuffix(".__init__") for module in modules}
    assert {name for name in listed if name.count(".") < 2} == set(EXPORTING)


@pytest.mark.parametrize(("path", "dialect"), ROUTES.items())
def test_a_released_route_answers_in_its_dialect(path, dialect):
    with PracticeEndpoint() as endpoint:
        reply = read_reply(post(endpoint.url, path=path).body)
    assert (reply.dialect, reply.text, reply.ending) == (dialect, PAYLOAD, "complete")


NEEDED = {"name": "extra", "kind": "KEYWORD_ONLY"}
CHANGES = {
    "harness.sweep is gone": lambda s: s["names"]["harness"].remove("sweep"),
    "a verdict.why is gone": lambda s: s["attributes"]["a verdict"].remove("why"),
    "harness.replay: size is gone": lambda s: s["calls"]["harness.replay"].pop(),
    "harness.replay: the order": lambda s: s["calls"]["harness.replay"].reverse(),
    "has become": lambda s: s["calls"]["harness.replay"][2].update(default="6"),
    "extra is new, and has no default": lambda s: s["calls"]["harness.replay"].append(NEEDED),
    "release: --check is gone": lambda s: s["commands"]["release"].clear(),
    "site cannot be called": lambda s: s["commands"].pop("site"),
    "no longer defines fool": lambda s: s["tasks"].update(fool="trick"),
}


@pytest.mark.parametrize("said", CHANGES)
def test_each_kind_of_break_is_seen(said, now):
    changed = copy.deepcopy(now)
    CHANGES[said](changed)
    assert any(said in each for each in breaks(now, changed))


def test_a_new_optional_argument_is_no_break(now):
    changed = copy.deepcopy(now)
    changed["calls"]["harness.replay"].append(NEEDED | {"default": "None"})
    assert list(breaks(now, changed)) == []


def test_only_what_the_manual_shows_is_kept(now):
    kept = documented(now, "replay(text, 3); Reply.ending; sweep --only")
    assert (kept["names"]["harness"], kept["names"]["harness.jobs"]) == (["replay", "sweep"], [])
    assert kept["attributes"]["harness.wire.Reply"] == ["ending", "text"]
    assert "harness.wire.Reply" not in kept["calls"]
    assert [each["name"] for each in kept["calls"]["harness.replay"]] == ["payload", "cut_at"]
    assert [each["name"] for each in kept["commands"]["sweep"]] == ["command", "--only"]
