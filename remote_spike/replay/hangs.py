"""Where the bug is a hang: how long a silence proves it, and how other commands get past that test."""

from __future__ import annotations

import shlex
from collections.abc import Iterable

from remote_spike.portable.results.journal import ENDED_EARLY
from remote_spike.portable.results.result import CommandResult

_PROOF = 10


def proof(mended: Iterable[CommandResult]) -> float:
    """The seconds of silence that show the unfixed code to hang, given the runs with the patch."""
    return _PROOF * max((run.longest_wait for run in mended if run.green), default=0)


def leaving_out(falsifier: CommandResult, command: str) -> str:
    """`command`, less the test in which the falsifier hung, if its runner's shim can leave one out."""
    tests = [test for test, said in falsifier.messages.items() if falsifier.hung and said == ENDED_EARLY]
    return f"export SPIKE_LEAVE_OUT={shlex.quote(tests[0])}; {command}" if tests else command
