import pytest

from remote_spike.judge.clock import timing
from remote_spike.model.run import Evidence, WorkEnd

LATE = "timebox_exceeded"


@pytest.mark.parametrize(
    ("seen", "outcome", "host_seconds", "flag", "code", "clock", "elapsed"),
    [
        (WorkEnd(60, False), "finished", 1, "", None, "home", 60),
        (WorkEnd(50, False), "finished", 999, "strict", None, "home", 50),
        (WorkEnd(61, True), "finished", 1, "", LATE, "home", 61),
        (WorkEnd(61, False), "by_hand", None, "", LATE, "home", 61),
        (WorkEnd(50, False), "timeout", 50, "", LATE, "home", 50),
        (WorkEnd(66, True), "stopped", 1, "", LATE, "home", 66),
        # Home was away, or the job waited in a queue.
        (WorkEnd(900, False), "finished", 40, "", None, "host", 40),
        (WorkEnd(900, False), "finished", 61, "", LATE, "host", 61),
        (WorkEnd(900, False), "finished", 40, "strict", LATE, "host", 40),
        (None, "finished", 40, "", None, "host", 40),
        # A cancel that comes after the end changes nothing.
        (WorkEnd(9, False), "stopped", 9, "cancelled", "cancelled", "home", 9),
        (WorkEnd(9, False), "finished", 9, "cancelled", None, "home", 9),
        (WorkEnd(60, False), "timeout", 60, "cancelled", LATE, "home", 60),
    ],
)
def test_whose_clock_counts(seen, outcome, host_seconds, flag, code, clock, elapsed):
    evidence = Evidence(outcome, host_seconds=host_seconds)
    found = timing(60, seen, evidence, cancelled=flag == "cancelled", strict=flag == "strict")
    assert [reason.code for reason in found.result.reasons] == ([code] if code else [])
    assert (found.clock, found.elapsed) == (clock, elapsed)
    assert [note.code for note in found.result.notes] == (
        ["host_clock"] if clock == "host" and not code else []
    )


def test_with_no_time_from_either_side_the_gate_did_not_run():
    check = timing(60, None, Evidence("lost"), cancelled=False, strict=False).result
    assert (check.ran, check.reasons) == (False, ())
