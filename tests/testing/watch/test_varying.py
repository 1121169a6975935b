"""Ids and times are left out of a comparison, and the reply never is."""

import json
import pickle
import struct
import uuid

import pytest

from harness.testing.watch import Change, Varying

TIMES = ["2027-01-01T10:00:01.123456", "2027-01-01T10:00:02", "2027-01-02T11:59:59.000001"]
COUNTS = [7, 137, 4000]


def uid(n):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, str(n)))


def packed(reply, n):
    """MessagePack, with the message in an extension as LangGraph has it."""
    count = bytes([COUNTS[n]]) if COUNTS[n] < 128 else b"\xcd" + struct.pack(">H", COUNTS[n])
    value = b"\xcd" + struct.pack(">H", int(reply)) if reply else b"\xa0"
    inner = b"\x92" + value + b"\x81\xa6tokens" + count
    return b"\x82\xa2id\xd9\x24" + uid(n).encode() + b"\xa1m\xc7" + bytes([len(inner), 5]) + inner


STORES = {
    "columns": lambda r, n: [Change("db: t", {"id": uid(n), "at": TIMES[n], "text": r})],
    "JSON": lambda r, n: [Change("db: t", {"data": json.dumps({"m": [r, COUNTS[n]], uid(n): 1})})],
    "line": lambda r, n: [Change("log", f"{TIMES[n]} took {['0.5s', '900ms', '12ms'][n]}: {r}")],
    "CSV": lambda r, n: [Change("log", f"{TIMES[n]},{r},{COUNTS[n]}")],
    "joined": lambda r, n: [Change("log", f"{uid(n)}-{r}_{1798800000.5 + n}")],
    "random id": lambda r, n: [Change("log", f"{['aB-cD_eF', 'xYzWq1aa', '_kLmN-oP'][n] * 3} {r}")],
    "tempfile": lambda r, n: [Change(["tmpa_1b2c_d", "tmpabcdefgh", "tmp_0000000"][n], r)],
    "Base64": lambda r, n: [Change("log", f"{['a+/B', 'abcd', '/0+1'][n] * 5}== {r}")],
    "file name": lambda r, n: [Change(f"{uid(n)}/run-{TIMES[n].replace(':', '-')}.json", r)],
    "reply as name": lambda r, n: [Change(f"out/{COUNTS[n]}-{r}.txt", None, how="created")],
    "lines alike": lambda r, n: [Change("log", r), Change("log", str(COUNTS[n]))],
    "settings": lambda r, n: [
        Change("db: t", {"key": "cents", "value": r and int(r) * 100}),
        Change("db: t", {"key": "tokens", "value": COUNTS[n]}),
    ],
    "seconds": lambda r, n: [Change("log", f"10:00:0{n} Q"), Change("log", f"10:00:0{n + 1} {r}")],
    "blob": lambda r, n: [Change("f", b"\0\xff" + f"{uid(n)}\0{r}\0{TIMES[n]}".encode())],
    "UUID blob": lambda r, n: [Change("db: t", {"id": uuid.UUID(uid(n)).bytes, "text": r})],
    "MessagePack": lambda r, n: [Change("db: t", {"blob": packed(r, n)})],
    "pickle": lambda r, n: [Change("f", pickle.dumps([r, COUNTS[n], n + 0.5, TIMES[n]]))],
    "output": lambda r, n: [Change("standard output", f"run {uid(n)}\n{r}\nin {COUNTS[n]} ms\n")],
}


def taught(store, reply="12500"):
    varying = Varying()
    assert varying.learn(store(reply, 0), store(reply, 1), [reply])
    return varying


@pytest.mark.parametrize("store", STORES.values(), ids=STORES)
def test_ids_and_times_are_masked_and_the_reply_is_not(store):
    varying = taught(store)
    uncut = varying.without(store("12500", 0))
    assert varying.without(store("12500", 1)) == varying.without(store("12500", 2)) == uncut
    assert not varying.learn(store("12500", 0), store("12500", 2), ["12500"])
    for half in ("1250", "1", ""):
        assert any(change not in uncut for change in varying.without(store(half, 2)))


@pytest.mark.parametrize("store", sorted(set(STORES) - {"settings"}))
def test_a_reply_that_differs_between_uncut_runs_is_not_masked(store):
    one, other, varying = STORES[store]("12500", 0), STORES[store]("12501", 1), Varying()
    varying.learn(one, other, ["12500"])
    assert varying.without(one) != varying.without(other)


def test_a_reply_that_is_a_time_or_an_id_is_still_compared():
    for reply, half in [("10:30:15", "10:30"), (uid(9), uid(8))]:
        varying = taught(STORES["line"], reply)
        assert varying.without(STORES["line"](half, 0)) != varying.without(STORES["line"](reply, 0))


def test_a_count_may_look_like_a_piece_of_the_reply():
    varying = Varying()
    one, other = ([Change("f", {"tokens": n, "all": ["12500", n]})] for n in (12, 1))
    assert varying.learn(one, other, ["12500"])
    assert varying.without(one) == varying.without(other)


def test_an_object_is_not_masked_for_its_address():
    one, other = ([Change("returned", (uid(n), object()))] for n in (0, 1))
    varying = Varying()
    varying.learn(one, other, ["12500"])
    assert varying.without(one)[0].value == ["<varies>", one[0].value[1]]


def test_half_a_reply_in_the_place_of_an_id_is_not_masked():
    varying = taught(STORES["columns"])
    row = {"id": "1250", "at": TIMES[2], "text": "12500"}
    assert varying.without([Change("db: t", row)])[0].value == {"id": "1250", "text": "12500"}


def test_runs_that_really_differ_do_not_make_it_mask_more():
    store, varying = STORES["settings"], Varying()
    varying.learn(store("12500", 0), [*store("12500", 1), Change("extra", 1)], ["12500"])
    assert varying.without(store("1250", 0)) != varying.without(store("12500", 0))


def test_names_say_what_was_left_out():
    assert taught(STORES["columns"]).names == ["db: t.at", "db: t.id"]
    assert taught(STORES["line"]).names == ["log"]
    assert taught(STORES["file name"]).names == ["the name */run-*.json"]


def test_a_time_that_was_equal_at_first_is_learned_later():
    varying, runs = Varying(), [[Change("log", f"10:00:0{n} 12500")] for n in (1, 1, 2, 3)]
    assert not varying.learn(runs[0], runs[1], ["12500"])
    assert varying.learn(runs[0], runs[2], ["12500"])
    assert varying.without(runs[0]) == varying.without(runs[3])


def test_null_or_nothing_in_a_learned_field_is_no_difference():
    def store(reply, n):
        usage = json.dumps({"tokens": COUNTS[n], "details": {"cached": 0}})
        return [Change("db: t", {"text": reply, "call": f"call_{n}x", "usage": usage})]

    varying = taught(store)
    uncut = varying.without(store("12500", 0))
    for row in ({"text": "12500"}, {"text": "12500", "call": None, "usage": None}):
        assert varying.without([Change("db: t", row)]) == uncut
    assert varying.without([Change("db: t", {"text": None})]) != uncut


def test_rows_that_differ_only_by_an_id_are_two_equal_rows():
    def twice(reply, n):
        return [Change("db: t", {"id": uid(2 * n + k), "text": reply}) for k in (0, 1)]

    first, second = taught(twice).without(twice("12500", 2))
    assert first == second


def test_a_row_in_which_only_a_time_changed_is_no_loss():
    def store(title, n):
        old, new = {"title": "old", "at": "2020-01-01T00:00:00"}, {"title": title, "at": TIMES[n]}
        return [Change("db: t", new, True, replaced=(old, new))]

    varying = taught(store)
    assert varying.without(store("old", 2)) == []
    assert varying.without(store("", 2)) == [Change("db: t", {"title": ""}, True)]
