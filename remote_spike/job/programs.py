"""Run one of `host/`'s modules as a step, with nothing installed on the host."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from remote_spike import host

# The host program's own Python: in the workspace, `python3` is whatever the project makes it.
_PYTHON = 'exec "$SPIKE_PYTHON" -I -S -B -X utf8'
_SIBLINGS = re.compile(r"^\s*from \.(?:(\w+) import| import (.*))", re.MULTILINE)


def inline(module: str, plan: Mapping[str, Any]) -> str:
    """A command that holds all of a short program."""
    return f"{_PYTHON} -c {shlex.quote(source(module, plan))}"


def from_file(variable: str) -> str:
    """A command that runs the `source` in the file that this variable names."""
    return f'{_PYTHON} "${variable}"'


def source(module: str, plan: Mapping[str, Any]) -> str:
    """A program that exits with `module.main(plan)`."""
    sources: dict[str, str] = {}
    wanted = [module]
    while wanted:
        if (name := wanted.pop()) not in sources:
            sources[name] = _read(name)
            wanted += re.findall(r"\w+", str(_SIBLINGS.findall(sources[name])))
    return (
        f"{_read('boot')}\nsys.meta_path.insert(0, Importer({sources!a}))\n"
        f"sys.exit(importlib.import_module(PACKAGE + '.{module}').main(json.loads({json.dumps(plan)!r})))\n"
    )


def _read(name: str) -> str:
    return (Path(host.__file__).parent / f"{name}.py").read_text("utf-8")
