"""A virtual environment on a host that has python3 and little else, without sudo."""

from __future__ import annotations

import re

# The host program supplies spike-add-pip, for a python3 that comes without pip.
MAKE_VENV = "(python3 -m venv .venv || spike-add-pip)"
PIP = ".venv/bin/python -m pip install"
PIP_INSTALL = f"{MAKE_VENV} && {PIP}"
_PLAIN_VENV = re.compile(r"(?m)((?:^|&&|;)\s*)python3 -m venv \.venv(?=\s*(?:&&|;|$))")
_OPENING = re.compile(rf"\s*{re.escape(MAKE_VENV)}\s*&&[\s\\]*\.venv/bin/(?:python3? -m )?pip3? install(?= )")


def for_bare_host(command: str) -> str:
    """`command`, whose plain `python3 -m venv .venv` also works where that cannot install pip."""
    return _PLAIN_VENV.sub(rf"\1{MAKE_VENV}", command)


def trying_first(faster: str, command: str) -> str:
    """`command`, whose opening `venv` and `pip install` run only if `faster` fails with pip's arguments."""
    if not (opening := _OPENING.match(command := for_bare_host(command))):
        return command
    function = f'make_venv() {{ ({faster} "$@") || {{ {opening[0]} "$@"; }}; }}'
    return f"{function}; make_venv{command[opening.end() :]}"
