"""`--env NAME`: which variables go to the agent."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from remote_spike.job.variables import secrets
from remote_spike.model.errors import SpikeError
from remote_spike.model.route import Route
from remote_spike.model.run import AgentChoice
from remote_spike.relay.providers import KEY_VARIABLES

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def check_name(name: str, flag: str = "--env") -> None:
    """A refusal never repeats what was typed, which may be the secret itself."""
    if not _NAME.fullmatch(name):
        raise SpikeError(
            "usage",
            f"{flag} takes only a variable's name, so that no value stands in a command line.",
            f"Set it first, as in `export NAME=value`, and pass {flag} NAME.",
        )


def check_set(names: Iterable[str], flag: str = "--env") -> None:
    for name in names:
        if not os.environ.get(name):
            raise SpikeError("env_missing", f"{flag} {name}: it is not set here.", f"Export {name} first.")


def withheld(choice: AgentChoice, route: Route, for_setup: Iterable[str]) -> list[str]:
    """Home's variables that the host must not inherit. An ssh may need a forwarded secret, for its proxy."""
    own = secrets(choice.env) if route.is_local else ()
    return [*(KEY_VARIABLES if choice.relay else ()), *own, *for_setup]
