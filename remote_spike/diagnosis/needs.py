"""What to do about a cause that the search has found: lend it, or refuse with its remedy."""

from __future__ import annotations

import os
import re
import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from remote_spike.diagnosis import kinds
from remote_spike.diagnosis.difference import Suspect
from remote_spike.ecosystems.proposal import program_of
from remote_spike.ecosystems.registry import ECOSYSTEMS
from remote_spike.model.errors import SpikeError
from remote_spike.portable.paths import basename
from remote_spike.portable.results.failures import assertion
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import one_line, plain_output, some
from remote_spike.replay.session import Session
from remote_spike.secrets.credentials import MASK

_LONG_WORD = re.compile(r"[\w+/=.@:-]{7,}")
_ACCEPT = "If the failure in the sandbox is the very bug, pass --accept-red."
_BUILD = "Add a line to the spike file that builds it: `build_cmd: COMMAND`."


class Need(NamedTuple):
    what: str = ""  # follows "The tests need"
    remedy: str = ""
    loan: Path | None = None


def shown_path(path: Path) -> str:
    home = Path.home()
    return one_line(
        f"~/{path.relative_to(home)}".removesuffix("/.") if path.is_relative_to(home) else str(path)
    )


def needed(cause: Suspect, session: Session, *, may_lend: bool = True) -> Need:
    if isinstance(cause, str):
        remedy = f"Unset it, or give it a value that is no secret, in a line `test_env: {cause}=VALUE`."
        return Need(f"{cause}, which your shell has and the tests do not get", remedy)
    if cause.is_relative_to(session.origin):
        return _of_checkout(cause, session, may_lend)
    folder = cause if cause.is_dir() else cause.parent
    if may_lend and kinds.outside(folder, _programs(session)) == "installed":
        return Need(loan=folder)
    remedy = f"To let them read it: {_flag(cause)}. The host must get its own, from setup_cmd."
    prefix = session.seal.ignore.prefix
    if prefix and cause.is_relative_to(session.origin.parents[prefix.count("/") - 1]):
        remedy = (
            f"Move the spike file up to a folder that holds both. Or, if only home needs it: {_flag(cause)}"
        )
    return Need(f"{shown_path(cause)}, which is outside the spike directory", remedy)


def _of_checkout(cause: Path, session: Session, may_lend: bool) -> Need:
    path = cause.relative_to(session.origin).as_posix()
    reasons = {each.reason for each in session.seal.withheld if f"{each.path}/".startswith(f"{path}/")}
    name, kind = one_line(path), kinds.in_checkout(cause, session.origin)
    if "secret" in reasons and kind != "installed":
        return Need(
            f"{name}, which is withheld as a secret",
            f"If it holds no real one, release it with --send-secret {shlex.quote(name)}",
        )
    if kind == "installed" and may_lend:
        return Need(loan=cause)
    if kind == "built":
        return Need(
            f"{name}, which is built from the source and would stand in for a patched one",
            f"{_BUILD} If no build makes it: `include_paths: {name}`.",
        )
    if "excluded" in reasons:
        return Need(
            f"{name}, which exclude_paths keeps home",
            f"Take it out of that list. Or, if only home needs it: {_flag(cause)}",
        )
    remedy = (
        f"Add a line `include_paths: {name}`. If a build makes it, give that as build_cmd instead. "
        "If an earlier run left it, delete it."
    )
    return Need(f"{name}, which git ignores", remedy)


def stands_in(paths: Sequence[Path]) -> Need:
    """For dependencies that hold an installed copy of the project, which the tests run in its place."""
    remedy = (
        "Install the project there in editable form, or have the tests find the tree first, as with "
        "`test_env: PYTHONPATH=src`. If it must be compiled, give that as build_cmd."
    )
    return Need(
        f"{some(list(map(shown_path, paths)))}, whose copy of the project would hide a patch",
        remedy,
    )


def refusal(needs: Sequence[Need], own: CommandResult, users: CommandResult) -> SpikeError:
    differs = (
        "passes in the sandbox, and fails"
        if own.green
        else "fails in the sandbox, and passes"
        if users.green
        else "fails differently in the sandbox and"
    )
    detail = f"falsify_cmd {differs} in your own surroundings."
    if needs:
        detail += "".join(f"\nThe tests need {need.what}." for need in needs)
        return SpikeError(
            "baseline_broken",
            detail,
            "\n".join([*dict.fromkeys(need.remedy for need in needs), *[_ACCEPT] * (not own.green)]),
        )
    remedy = "Give the tests what they lack, with test_env, include_paths or --lend PATH. "
    remedy += _ACCEPT * (not own.green)
    error = SpikeError(
        "baseline_broken",
        f"{detail} The cause was not found.\nIn the sandbox:\n{_indented(own)}",
        remedy.strip(),
    )
    error.private = f"In your own surroundings:\n{_masked(_indented(users), own)}"
    return error


def _indented(result: CommandResult) -> str:
    return textwrap.indent(
        "It passes." if result.green else plain_output(assertion(result)) or f"It exits {result.exit_code}.",
        "    ",
    )


def _masked(text: str, own: CommandResult) -> str:
    """`text`, without the value of any variable, or any long word that the baseline has not printed too."""
    known = "\n".join([*own.messages.values(), own.output])
    for value in sorted(os.environ.values(), key=len, reverse=True):
        text = text.replace(value, MASK) if len(value) > 3 and value not in known else text
    return _LONG_WORD.sub(
        lambda word: (
            word[0] if word[0] in known or re.fullmatch(r"[A-Z]\w*(?:Error|Exception):?", word[0]) else MASK
        ),
        text,
    )


def _flag(path: Path) -> str:
    shown = shown_path(path)
    return (
        f"--lend {shown if re.fullmatch(r'[~A-Za-z0-9_./-]+', shown) else shlex.quote(one_line(str(path)))}"
    )


def _programs(session: Session) -> set[str]:
    """Those that the commands start, by the names that they would give their data. A script counts as one."""
    calls = session.witnesses.commands.calls
    scripts = (word for call in calls for each in ECOSYSTEMS for word in each.scripts(call))
    return {basename(word).partition(".")[0] for word in (*map(program_of, calls), *scripts)} - {""}
