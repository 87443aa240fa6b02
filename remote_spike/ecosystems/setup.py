"""Join what the ecosystems propose for a spike file."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import fields

from remote_spike.ecosystems.base import Ecosystem
from remote_spike.ecosystems.proposal import Checkout, Proposal
from remote_spike.ecosystems.registry import ECOSYSTEMS
from remote_spike.ecosystems.syntax.shell import split
from remote_spike.portable.paths import basename

_WIDTH, _FOLD = 100, 76  # a folded line fits a terminal, with its indent and backslash
_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")


def propose(checkout: Checkout) -> Proposal:
    """From the ecosystems whose programs the command runs. If it runs none that we know, from all."""
    words = {basename(word) for call in checkout.calls for word in call.words}
    named = [each for each in ECOSYSTEMS if any(_is_tool(word, each) for word in words)]
    asked = [each for each in ECOSYSTEMS if each in named or not named or not each.tools]
    found = [each.propose(checkout) for each in asked]
    joined = (
        [item for proposal in found for item in getattr(proposal, key.name)] for key in fields(Proposal)
    )
    return Proposal(*(list(dict.fromkeys(items)) for items in joined))


def script(steps: Sequence[str]) -> str:
    """One line if that is short, or else a step to a line, with long steps folded."""
    if len(line := " && ".join(steps)) <= _WIDTH:
        return line
    return " &&\n".join(map(_folded, steps))


def _folded(step: str) -> str:
    first, *rest = _WORD.findall(step)
    lines = [first]
    for word in rest:
        if len(lines[-1]) + len(word) < _FOLD:
            lines[-1] += f" {word}"
        else:
            lines.append(f"  {word}")
    return " \\\n".join(lines)


def supplying(missing: str, command: str, paths: Collection[str], failed: str | None = None) -> str | None:
    """A setup_cmd of one line for a host that lacks this, and never the one that has `failed`.

    An import's name is never guessed to be a package's.
    """
    is_tool = any(_is_tool(missing, each) for each in ECOSYSTEMS)
    command += f" {missing}" * is_tool
    steps = propose(Checkout(command, list(split(command)), paths)).setup
    if not is_tool and steps == propose(Checkout(command, list(split(command)), ())).setup:
        return None
    line = " && ".join(steps)
    return line if _bare_words(line) - _bare_words(failed or "") else None


def toolchain_remedy(program: str) -> str | None:
    """For a host that lacks this program, if it comes with a toolchain that host_tools can supply."""
    for each in ECOSYSTEMS:
        for package in each.runtime.conda:
            # An alias such as `redis` may be a library's name.
            if program == package.name or (program in package.aliases and _is_tool(program, each)):
                return f"The host has no {program}. Add this to the spike file:\nhost_tools: {package.name}"
    return None


def _bare_words(line: str) -> set[str]:
    """Without quotes, extras and versions: to ask for `pytest` adds nothing to `pytest==8.3`."""
    return {re.split(r"(?<=.)[=<>~@\[]", word.strip("'\""))[0] for word in _WORD.findall(line)}


def _is_tool(word: str, ecosystem: Ecosystem) -> bool:
    return bool(ecosystem.tools and re.fullmatch(ecosystem.tools, word))
