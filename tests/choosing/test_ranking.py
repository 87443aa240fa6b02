"""Which attempt the evidence chooses, and whether it settles the matter."""

import pytest

from remote_spike.choosing.ranking import Candidate, choose
from remote_spike.model.attempts import Answer, Disagreement, plainest


def call(results):
    answers = tuple(Answer(number, f"gives {result}") for number, result in enumerate(results, 1))
    return Disagreement("call", f"f({results})", answers)


def written(author, results):
    answers = tuple(Answer(n, "passes" if mark == "+" else "fails") for n, mark in enumerate(results, 1))
    return Disagreement("test", "test", answers, author)


THREE = [Candidate(1), Candidate(2), Candidate(3)]
CASES = {
    "no evidence": (THREE, [], 1, True),
    "majority": (THREE, [call("abb")], 2, True),
    "a tie of two": (THREE[:2], [call("ab")], 1, False),
    "three answers": (THREE, [call("abc")], 1, False),
    "a test breaks the tie": (THREE[:2], [written(2, "-+"), call("ab")], 2, True),
    "a test against the majority": (THREE, [written(3, "--+"), call("aab")], 3, False),
    "tests alone": (THREE, [written(3, "--+")], 3, True),
    "tests that contradict": (THREE[:2], [written(1, "+-"), written(2, "-+")], 1, False),
    "many tests buy no votes": (THREE, [*[written(1, "+--")] * 5, written(2, "-++"), call("abb")], 2, False),
    "fewer failures": (THREE, [written(3, "--+"), written(3, "-++"), written(1, "++-")], 2, False),
    "outvoted least": (THREE, [call("abb"), call("abb"), call("aba"), call("aab")], 2, False),
    "fewer warnings": ([Candidate(1, warnings=1), *THREE[1:]], [], 2, True),
    "majority before warnings": ([Candidate(1), Candidate(2, 1), Candidate(3, 2)], [call("abb")], 2, True),
    "measured best": (
        [Candidate(1, gain=9), Candidate(2, gain=2), Candidate(3, 1, 3)],
        [call("abb")],
        3,
        True,
    ),
}


@pytest.mark.parametrize(("candidates", "found", "chosen", "is_settled"), CASES.values(), ids=CASES)
def test_the_choice(candidates, found, chosen, is_settled):
    choice = choose(candidates, found)
    assert (choice.attempt, all(each.settled for each in choice.disagreements)) == (chosen, is_settled)


def test_a_disagreement_in_words():
    assert call("aba").outcome == "gives a in attempts 1 and 3, and gives b in 2"
    assert call("abc").worded("`{}`".format) == "gives `a` in attempt 1, gives `b` in 2, and gives `c` in 3"


def test_each_way_that_attempts_split_is_shown_before_a_second_of_one():
    found = [call("abb"), call("cdd"), call("aab")]
    assert plainest(found, 2) == [found[0], found[2]]
