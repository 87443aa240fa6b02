"""The suite's own checks can fail."""

from tests.support.cli import has_own_traceback

TRACEBACK = 'Traceback (most recent call last):\n  File "{}", line 1, in run\n    go()\nValueError\n'


def test_a_crash_is_told_from_a_quoted_test():
    assert has_own_traceback("home baseline: red\n" + TRACEBACK.format("/src/remote_spike/trial/trial.py"))
    assert has_own_traceback("Exception in thread\n" + TRACEBACK.format("/usr/lib/python3.11/threading.py"))
    assert not has_own_traceback("baseline_broken\n" + TRACEBACK.format("/project/tests/test_total.py"))
