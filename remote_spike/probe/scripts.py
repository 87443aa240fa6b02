"""Per-test results from a user's unchanged test command, on either machine.

Write `files()` under $SPIKE_PROBE, run `wrap(command, spike)`, and give what it left in $SPIKE_OUT to `read`.
"""

from __future__ import annotations

import functools
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from remote_spike.ecosystems.registry import ECOSYSTEMS, RUNNERS
from remote_spike.model.spike import Spike
from remote_spike.portable import meter
from remote_spike.portable.results.reading import read_result
from remote_spike.portable.results.symptoms import Symptoms
from remote_spike.portable.runner_table import ROWS, Row
from remote_spike.portable.stall import PHASE

_SHIMS, _START = Path(__file__).parent / "shims", "relay/start.sh"
_SYMPTOMS = [each.diagnose.symptoms for each in ECOSYSTEMS]
_KNOWN = Symptoms(*(tuple(chain(*patterns)) for patterns in zip(*_SYMPTOMS, strict=True)))
read = functools.partial(read_result, [runner.name for runner in RUNNERS], known=_KNOWN)

# Below the reports, so that it is not taken for one. The folder tells the host that a step has services.
_SERVICE_LOG = '"$SPIKE_OUT/service/log"'
# On the host, a command that fails if the services' ports are in use. Home looks before it starts a script.
_GUARD = '(eval "$SPIKE_PORT_GUARD") || exit'
# A runner that a command starts by its path, as in `./gradlew test`, would pass no relay.
_BY_PATH = re.compile(
    r"((?:^|[;&|(])\s*(?:\w+=\S*\s+)*)([\w./-]*/)"
    rf"({'|'.join(program for row in ROWS if not row.node_script for program in row.programs)})(?=\s|$)",
    re.MULTILINE,
)
_BASH_ONLY = re.compile(r"(?:^|[;&|(])\s*source\s|\[\[\s|\bpipefail\b|\s<\(|<<<|&>|\|&", re.MULTILINE)


@functools.cache
def files() -> Mapping[str, str]:
    """Relative name (some have folders) to text. Text that starts with `#!` must be made executable."""
    whole = ("gitconfig", "node/*.cjs", "python/[!_]*.py", "ruby/*.rb")
    names = sorted(str(path.relative_to(_SHIMS)) for pattern in whole for path in _SHIMS.glob(pattern))
    found = {name: _joined(name) for name in names}
    found["enter.sh"] = _joined("enter.sh", *(runner.on_enter for runner in RUNNERS))
    for program in (program for runner in RUNNERS for program in runner.relayed):
        parts = (runner.on_relay for runner in RUNNERS if program in runner.relayed)
        found[f"relay/{program}/{program}"] = _joined(_START, "relay.sh", *parts) + 'exec "$name" "$@"\n'
    scripts: list[dict[str, object]] = [
        {"shim": runner.script_shim, "path": runner.script_path, "text": runner.script_text}
        for runner in RUNNERS
        if runner.script_shim
    ]
    for row in ROWS:
        if row.node_script:
            # With nothing to add, its test files may also be run by Node.js alone.
            named = "" if row.adds else rf"""\b(require\(|from )['"]{row.name}['"]"""
            scripts.append(
                {"shim": "node/row.cjs", "path": row.node_script, "text": named, "row": row._asdict()}
            )
            continue
        found |= {f"relay/{program}/{program}": _row_relay(row, row.task) for program in row.programs}
        if row.interpreter:
            found[f"relay/{row.interpreter}/{row.interpreter}"] = _row_relay(
                row, f"(.*/)?({'|'.join(row.programs)})(.phar)?"
            )
    return {**found, "scripts.json": json.dumps(scripts)}


def _row_relay(row: Row, after: str) -> str:
    """`after` is a pattern for the word that the row's own must follow, unless they come first."""
    texts = {
        key: getattr(row, key).replace("{out}", '"$out"')
        for key in ("adds", "offline", "variables", "reports", "last_line")
    }
    values = " ".join(
        f"{key}={shlex.quote(text)}" for key, text in {"row": row.name, "after": after, **texts}.items()
    )
    return f"{_joined(_START)}\n{values}\n{_joined('relay/row.sh')}"


def aux_files() -> dict[str, str]:
    """The same, as they lie in a job's `aux` folder."""
    return {f"probe/{name}": text for name, text in files().items()}


def _joined(*names: str) -> str:
    return "\n".join(_shim(name) for name in dict.fromkeys(names) if name)


@functools.cache
def _shim(name: str) -> str:
    return (_SHIMS / name).read_text("utf-8")


def wrap(
    command: str,
    spike: Spike | None = None,
    folders: Sequence[str] = (),
    *,
    plant: bool = False,
    measured: bool = False,
) -> str:
    """A script for `sh -c`: empty `folders`, the spike's variables, build and services, and then `command`.

    Whoever runs it ends the services. Planting changes neither the exit code nor what the command prints.
    A `measured` script needs a `Meter`.
    """
    for ecosystem in ECOSYSTEMS:
        command = ecosystem.keep_shims(command)
    command = _BY_PATH.sub(r'\1SPIKE_PROGRAM_PATH=\2\3 "$SPIKE_PROBE/relay/\3/\3"', command)
    lines = [*(_exports(spike) if spike else ()), '. "$SPIKE_PROBE/enter.sh"']
    lines += [f"mkdir -p -- {shlex.join(folders)} 2>/dev/null"] * bool(folders)
    if spike and spike.build_cmd:
        lines += _phase("build_cmd", f"(export SPIKE_NESTED=1; {in_shell(spike.build_cmd)}) || exit")
    if spike and spike.service_cmd:
        # Its output goes to a file: a server would hold our pipe open, and talk over the tests.
        start = f"({_GUARD}; export SPIKE_NESTED=1; {in_shell(spike.service_cmd)})"
        start += f" >{_SERVICE_LOG} 2>&1 </dev/null"
        failed = f'{{ status=$?; cat {_SERVICE_LOG}; exit "$status"; }}'
        lines += ['mkdir -p "$SPIKE_OUT/service"']
        lines += _phase("service_cmd", f'[ -n "$SPIKE_SERVING" ] || {start} || {failed}')
    lines.append(f"export SPIKE_PLANT={'1' if plant else ''}")
    return meter.script(lines, in_shell(command)) if measured else "\n".join([*lines, in_shell(command), ""])


def serving(command: str, spike: Spike, hidden: Sequence[str]) -> str:
    """An agent's `command`, with the spike's services up. They do not get the `hidden` variables."""
    if not spike.service_cmd:
        return command
    start = "; ".join(
        [shlex.join(["unset", "SPIKE_OUT", *hidden]), *_exports(spike), in_shell(spike.service_cmd)]
    )
    return (
        f'{_GUARD}\nmkdir -p "$SPIKE_SCRATCH" ${{SPIKE_OUT:+"$SPIKE_OUT/service"}}\n'
        f'({start}) >"$SPIKE_SCRATCH/service.log" 2>&1 </dev/null && export SPIKE_SERVING=1\n{command}'
    )


def _exports(spike: Spike) -> list[str]:
    return [f"export {shlex.quote(assignment)}" for assignment in spike.test_env]


def _phase(key: str, line: str) -> list[str]:
    return [f'echo {key} >"$SPIKE_OUT/{PHASE}"', line, f': >"$SPIKE_OUT/{PHASE}"']


def in_shell(command: str) -> str:
    """A line for `sh -c`. People try their commands in bash, so one that needs bash gets it."""
    shell = '"$(command -v bash || echo sh)"' if _BASH_ONLY.search(command) else "sh"
    return f"exec {shell} -c {shlex.quote(command)}"
