"""Show a draft, and ask whether to run and to write it."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from remote_spike.agents.jobs import AgentJobs
from remote_spike.agents.replies import Failure
from remote_spike.cli.ui import output
from remote_spike.draft.asking import Draft
from remote_spike.draft.checking import Checked
from remote_spike.formats import named_spikes
from remote_spike.model.errors import SpikeError
from remote_spike.portable.results.failures import assertion
from remote_spike.portable.text import one_line
from remote_spike.trial.preparing import describe_red


def ask_on_the_terminal() -> None:
    """Standard input has been used up by the report."""
    with contextlib.suppress(OSError), open("/dev/tty") as terminal:
        os.dup2(terminal.fileno(), sys.stdin.fileno())


def agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def ask_to_run(found: Draft, why: str, copy: Path) -> None:
    output.line(
        (f"There is no sandbox ({why}), so these would run with all of your rights:", "yellow"), stderr=True
    )
    for command in found.spike.test_commands:
        output.line(f"  {one_line(command)}", stderr=True)
    if not sys.stdin.isatty():
        detail = "A model's command runs without a sandbox only if you agree to it, and --yes does not."
        remedy = f"Run draft in a terminal, or with a sandbox. Nothing was written; the tests are in {copy}"
        raise SpikeError("sandbox_unavailable", detail, remedy)
    if not agrees("Run them?"):
        raise Failure("you did not let it run")


def show(found: Draft, patch: bytes, jobs: AgentJobs, as_json: bool) -> None:
    styles = {"+": "green", "-": "red"}
    # This is what the user agrees to run, so control codes are spelled out, never dropped.
    for line in patch.decode("utf-8", "backslashreplace").replace("\r\n", "\n").split("\n")[:-1]:
        if not line.startswith(("diff --git ", "index ", "new file mode ", "--- /dev/null")):
            output.line(
                (line, "bold" if line.startswith("+++ ") else styles.get(line[:1], "dim")), stderr=as_json
            )
    _mention_left_out(found.left_out, as_json)
    if jobs.left_behind:
        warning = "The host still holds the draft, held-out tests and all: run `remote-spike gc TARGET`."
        output.line((warning, "yellow"), stderr=as_json)


def _mention_left_out(reasons: dict[str, str], as_json: bool) -> None:
    for path, why in list(reasons.items())[:20]:
        output.line(("Left out: ", "yellow"), f"{one_line(path)} ({why.rstrip('.')})", stderr=as_json)


def show_red(checked: Checked, found: Draft, as_json: bool) -> None:
    later = {path: why for path, why in checked.draft.left_out.items() if path not in found.left_out}
    _mention_left_out(later, as_json)
    for title, text in (
        *checked.files.items(),
        (f"At home, {describe_red(checked.red)}", assertion(checked.red)),
    ):
        output.line((f"\n{title}", "bold"), f"\n{text.strip()}", stderr=as_json)
    for note in checked.notes:
        output.line((note, "yellow"), stderr=as_json)
    output.line(stderr=as_json)


def conclude(checked: Checked, directory: Path, file: str, host: Sequence[str], as_json: bool) -> None:
    """`host` is the target, and the flags that reach it."""
    found, path = checked.draft, directory / file
    tests, held_out = ([change.path for change in changes] for changes in (found.tests, found.held_out))
    if as_json:
        facts = {"tests": tests, "held_out": held_out, "left_out": found.left_out, "red": checked.red.red}
        output.emit(
            {"path": str(path), "claim": found.spike.claim, "falsify_cmd": found.spike.falsify_cmd, **facts}
        )
        return
    output.line(("Wrote ", "bold green"), one_line(", ".join([file, *tests, *held_out])))
    spike = os.path.relpath(path if path.parent.name == named_spikes.FOLDER else path.parent)
    is_only = spike == "." and not (path.parent / named_spikes.FOLDER).is_dir()
    output.line("Next: ", shlex.join(["remote-spike", "run", *host, *([] if is_only else [spike])]))
