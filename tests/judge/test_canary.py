import json

import pytest

from remote_spike.judge.canary import alter, quotes, wrong_values


@pytest.mark.parametrize("key", ["expected", "want", "expectedText", "output", "result"])
@pytest.mark.parametrize("value", ["-$5.00", "", "dead", 0, -2.5, True, [1], {"a": "b"}])
def test_the_answer_changes_and_keeps_its_type(key, value):
    case = {"input": {"expected": 1}, key: value}
    (altered,) = json.loads(alter(json.dumps({"cases": [case]}).encode()))["cases"]
    assert altered["input"] == case["input"]
    assert altered[key] != value
    assert type(altered[key]) is type(value)


def test_a_wrong_text_does_not_hold_the_right_one():
    assert b"dead" not in alter(b'[{"in": 1, "expected": "a dead letter"}]')


def test_the_other_ways_to_alter():
    oracle = b'[{"in": 1, "expected": 2}, {"in": 2, "expected": null}]'
    low, wrong, high = (json.loads(alter(oracle, way))[0]["expected"] for way in ("low", "wrong", "high"))
    assert low < -1e12 < 2 < wrong < 1e12 < high
    assert json.loads(alter(oracle, "absent")) == [{"in": 1}, {"in": 2, "expected": None}]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("assert 3 == 1015", True),
        ("Expected: 1015", True),
        ("took 0.1015 s, at 21015", False),
        ("no good: {'in': 1, 'expected': 1015}", False),
    ],
)
def test_a_failure_that_is_about_a_wrong_value(message, expected):
    oracle = b'[{"in": 1, "expected": 2}]'
    assert quotes(message, wrong_values(oracle, alter(oracle))) is expected


def test_json_lines_stay_lines():
    lines = alter(b'{"in": 1, "out": true}\n{"in": 2, "out": false}\n').splitlines()
    assert list(map(json.loads, lines)) == [{"in": 1, "out": False}, {"in": 2, "out": True}]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"a,b",
        b"\xff",
        b"[[1, 2]]",
        b'{"5": "five"}',
        b'{"result": 1}',
        b'[{"expected": null}]',
        b"[" * 9999,
    ],
    ids=lambda content: repr(content[:20]),
)
def test_it_does_not_guess(content):
    assert alter(content) is None
