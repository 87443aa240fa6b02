"""Look at the user's checkout as a run would, to propose the keys that it needs."""

from __future__ import annotations

import functools
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from remote_spike.ecosystems import setup
from remote_spike.ecosystems.proposal import Checkout, Proposal
from remote_spike.ecosystems.registry import RUNTIMES
from remote_spike.model.debug import swallow
from remote_spike.model.limits import MB, Limits
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.portable.changes import Entry
from remote_spike.replay.environment import inherited
from remote_spike.tree.choose import choose
from remote_spike.witnesses.commands import Commands

_LONGEST_FILE = 2 * MB
_ANSWER_SECONDS = 30
# A tree that is too big needs a spike file, to say what stays home.
_ANY_SIZE = Limits(send_files=sys.maxsize, send_bytes=sys.maxsize)


def propose(
    directory: Path, spike: Spike, drafted: Mapping[str, bytes] | None = None, sealed: Iterable[Entry] = ()
) -> Proposal:
    """`drafted` are files that will be in the directory, and are not yet. `sealed` saves choosing again."""
    directory, drafted = directory.resolve(), drafted or {}
    sent = {entry.path: entry.size for entry in sealed} or {
        path: status.st_size for path, status in choose(directory, spike, limits=_ANY_SIZE).files.items()
    }
    sent |= {path: len(content) for path, content in drafted.items()}

    @functools.cache
    def read(path: str) -> bytes:
        if path in drafted:
            return drafted[path]
        with swallow(OSError):
            if (directory / path).is_file():
                with open(directory / path, "rb") as file:
                    return file.read(_LONGEST_FILE)
        return b""

    entries = tuple(Entry(path, "file", size, "") for path, size in sent.items())
    calls = Commands(Seal(spike, "", entries), lambda entry: read(entry.path)).calls
    return setup.propose(
        Checkout(
            spike.falsify_cmd,
            calls,
            sent.keys(),
            lambda path: _decoded(read(path)),
            directory,
            inherited(),
            functools.partial(ask, directory),
        )
    )


def completed(spike: Spike, proposal: Proposal) -> Spike:
    """What was asked for in `spike`, with what was proposed."""

    def with_options(command: str) -> str:
        return " ".join([command.strip(), *map(shlex.quote, proposal.options)])

    return replace(
        spike,
        falsify_cmd=with_options(spike.falsify_cmd),
        measure_cmd=spike.measure_cmd if spike.has_falsifier else with_options(spike.falsify_cmd),
        build_cmd=setup.script(proposal.build),
        service_cmd=setup.script(proposal.service),
        test_env=tuple(proposal.test_env),
        host_tools=tuple(tool.installer or tool.spec for tool in proposal.tools if not tool.usual),
        include_paths=tuple(proposal.include_paths),
        exclude_paths=tuple(proposal.exclude_paths),
        holdout_cmd=spike.holdout_cmd and with_options(spike.holdout_cmd),
    )


def _decoded(content: bytes) -> str:
    """`pip freeze > requirements.txt` writes UTF-16 in PowerShell."""
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return content.decode(encoding, "replace").replace("\r\n", "\n")


def ask(directory: Path, words: Sequence[str]) -> str:
    """What a program prints under the variables that tests get at home, or nothing if it fails."""
    offline = {name: value for runtime in RUNTIMES for name, value in runtime.offline.items()}
    with swallow(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            words,
            cwd=directory,
            env=inherited() | offline,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_ANSWER_SECONDS,
            errors="replace",
        )
    return ""
