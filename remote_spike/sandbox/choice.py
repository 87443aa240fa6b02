"""Pick the sandbox for tests that run at home."""

from __future__ import annotations

import functools
import shutil
import sys
from dataclasses import replace

from remote_spike.model.errors import SpikeError
from remote_spike.model.run import SandboxMode
from remote_spike.sandbox import landlock_rules, selftest
from remote_spike.sandbox.base import Sandbox
from remote_spike.sandbox.bubblewrap import Bubblewrap
from remote_spike.sandbox.landlock import Landlock
from remote_spike.sandbox.none import NoSandbox
from remote_spike.sandbox.seatbelt import Seatbelt

_UBUNTU = (
    "On Ubuntu 24.04, AppArmor blocks it until you run `sudo apt install apparmor-profiles && sudo "
    "install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`."
)


KINDS: dict[str, type[Sandbox]] = {kind.name: kind for kind in (Bubblewrap, Landlock, Seatbelt, NoSandbox)}


def choose_sandbox(mode: SandboxMode) -> Sandbox:
    if mode == "off":
        return NoSandbox(why_no_better="the sandbox was switched off")
    best = _best()
    if mode == "require" and not best.no_outside_network:
        instead = "" if best.why_none else f", and {best.name} cannot close the outside network here"
        detail = f"A sandbox is required, but {best.why_no_better}{instead}."
        raise SpikeError("sandbox_unavailable", detail, f"{remedy()} Or leave out --require-sandbox.")
    return best


def remedy() -> str:
    """How to get the best sandbox that this system can have."""
    if sys.platform != "linux":
        return "Start remote-spike from a plain terminal, since one sandbox cannot start inside another."
    install = "Allow bubblewrap user namespaces." if shutil.which("bwrap") else "Install bubblewrap."
    return f"{install} {_UBUNTU}"


@functools.cache
def _best() -> Sandbox:
    faults: dict[str, str] = {}  # of two ways to use one sandbox, the last
    for sandbox in _candidates():
        if not (fault := sandbox.obstacle() or selftest.failure(sandbox)):
            return replace(sandbox, why_no_better=", and ".join(faults.values()))
        faults[sandbox.name] = f"{sandbox.name} {fault}"
    return NoSandbox(why_no_better=", and ".join(faults.values()))


def _candidates() -> list[Sandbox]:
    if sys.platform != "linux":
        return [Seatbelt()]
    return [Bubblewrap(), *(Landlock(landlock_rules.version(), guarded) for guarded in (True, False))]
