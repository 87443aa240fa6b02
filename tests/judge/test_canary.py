import json

import pytest

from remote_spike.judge.canary import alter


@pytest.mark.parametrize("key", ["expected", "want", "expectedText", "output", "result"])
@pytest.mark.parametrize("value", ["-$5.00", "", "dead", 0, -2.5, True, [1], {"a": "b"}])
def test_the_answer_changes_and_keeps_its_type(key, value):
    case = {"input": {"expected": 1}, key: value}
    (altered,) = json.loads(alter(json.dumps({"cases": [case]}).encode()))["cases"]
    assert altered["input"] == case["input"]
    assert altered[key] != value
    assert type(altered[key]) is type(value)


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
