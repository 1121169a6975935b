import copy
import pickle

import pytest

from harness import Ending, Verdict


def test_a_verdict_compares_and_unpacks_as_a_pair():
    status, doc = verdict = Verdict("ok", {"a": 1})
    assert verdict == (status, doc) == ("ok", {"a": 1})
    assert repr(verdict) == "('ok', {'a': 1})"
    assert (verdict.cause, verdict.why) == ("ok", "")


@pytest.mark.parametrize("doc", [None, 0, [], {}, False])
def test_ok_is_true_even_for_a_falsy_document(doc):
    verdict = Verdict("ok", doc)
    assert verdict
    assert verdict.ok
    assert verdict.doc is doc


@pytest.mark.parametrize("status", ["partial", "aborted"])
def test_a_refusal_is_false_and_has_no_document(status):
    verdict = Verdict(status, 7, "cut", "It was cut.")
    assert not verdict
    assert not verdict.ok
    with pytest.raises(ValueError, match=f"'{status}' has no document. It was cut."):
        _ = verdict.doc


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))])
def test_a_verdict_survives_copying(clone):
    twin = clone(Verdict("partial", 3, "cut", "why"))
    assert (twin, twin.cause, twin.why, bool(twin)) == (("partial", 3), "cut", "why", False)


def test_endings_are_their_strings():
    names = ["complete", "length", "filtered", "refused", "paused", "error", "cut", "unknown"]
    assert list(Ending) == [ending.name for ending in Ending] == names


@pytest.mark.parametrize("status", ["ok", "partial", "aborted"])
def test_status_is_the_first_of_the_pair_whatever_the_cause(status):
    assert Verdict(status, 0, "some_cause").status == status
