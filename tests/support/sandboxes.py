"""Each sandbox that this system has."""

import os
import sys

import pytest

from remote_spike.sandbox import landlock_rules, selftest
from remote_spike.sandbox.bubblewrap import Bubblewrap
from remote_spike.sandbox.landlock import Landlock
from remote_spike.sandbox.none import NoSandbox
from remote_spike.sandbox.seatbelt import Seatbelt
from tests.support.cli import write_programs

_ALL = (
    Bubblewrap(),
    Landlock(landlock_rules.version(), guarded=True),
    Seatbelt(),
    NoSandbox(why_no_better="off"),
)
NAMES = ["bubblewrap", "landlock"] if sys.platform == "linux" else ["seatbelt"]
_faults = {"none": None}


def working(name):
    """The sandbox of this name, or a skip."""
    sandbox = next(each for each in _ALL if each.name == name)
    if name not in _faults:
        _faults[name] = sandbox.obstacle() or selftest.failure(sandbox)
    if _faults[name]:
        pytest.skip(f"{name} {_faults[name]}")
    return sandbox


def without_bubblewrap(folder, path):
    """A PATH on which it fails as it does under Ubuntu's AppArmor."""
    refusal = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
    write_programs(folder, {"bwrap": refusal})
    return f"{folder}{os.pathsep}{path}"
