"""What home tells the programs that run in a fresh environment's job."""

from __future__ import annotations

from dataclasses import dataclass

from remote_spike.model.limits import Limits
from remote_spike.model.run import SandboxMode

VARIABLE = "SPIKE_TERMS"  # for set-up, as JSON
WITHHELD = "withheld"  # the report of a set-up that was kept from a login
UNCONFINED = "unconfined"  # and of one that lacked the sandbox that was required, with the reason


@dataclass(frozen=True)
class Terms:
    sandbox: SandboxMode
    own_limits: dict[str, int]  # those that the user has set: a default may depend on the machine
    state: str  # home's state directory, if it is on this machine
    variables: tuple[str, ...]  # the names of those that set-up gets from --setup-env
    logins: bool  # whether set-up gets those in the account's index settings
    project: str  # the user's directory, if it is on this machine

    @property
    def limits(self) -> Limits:
        return Limits(**self.own_limits)
