"""The program that the host runs: `host` and `portable`, sent over the wire with nothing installed there."""

from __future__ import annotations

import functools
import json
import shlex
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from remote_spike.host.frames import MARKER

_PACKAGE = Path(__file__).parent.parent
# The host program's own Python: in the workspace, `python3` is whatever the project makes it.
_RUN = 'exec "$SPIKE_PYTHON" -I -S -B -X utf8 "$SPIKE_PROGRAM"'
# The host loads these while the program is on its way. Any Python has them.
_AHEAD = "hashlib,json,select,subprocess,threading,zlib"


@functools.cache
def server() -> tuple[str, bytes]:
    """The command that starts the host program under any login shell, and what it reads from stdin."""
    paths = [path for folder in ("host", "portable") for path in sorted((_PACKAGE / folder).rglob("*.py"))]
    sources = {path.relative_to(_PACKAGE.parent).as_posix(): path.read_text("utf-8") for path in paths}
    package = zlib.compress(json.dumps(sources).encode(), 1)
    first = f"{sources['remote_spike/host/boot.py']}\nboot({len(package)}, {MARKER!r})\n".encode()
    # A login script that asks a question takes one of the empty lines, and the rest are skipped.
    code = f"import sys,{_AHEAD};i=sys.stdin.buffer;any(map(bytes.strip,i));exec(i.read({len(first)}))"
    return f"python3 -I -S -X utf8 -c '{code}'", b"\n" * 32 + b"#\n" + first + package


def command(module: str, plan: Mapping[str, Any]) -> str:
    """A step's command that exits with `main(plan)` of a module in `host/`. The plan must be short."""
    return f"{_RUN} {module} {shlex.quote(json.dumps(plan))}"


def command_with_file(module: str, variable: str) -> str:
    """The same, with the plan as JSON in the file that this variable names."""
    return f'{_RUN} {module} "${variable}"'
