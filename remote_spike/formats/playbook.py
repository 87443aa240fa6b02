"""Playbooks: how to find, install, start and read one agent program. docs/agents.md describes the keys."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from remote_spike.formats import config
from remote_spike.formats.toml import read_toml
from remote_spike.model.data import bundled
from remote_spike.model.errors import SpikeError

ProviderName = Literal["anthropic", "openai", "gemini"]
_CODE = "bad_playbook"


@dataclass(frozen=True)
class Install:
    npm: str | None = None
    pypi: str | None = None
    node: int = 0  # the oldest Node.js that it runs on
    python: str = ""  # the version to fetch, if the host's own cannot install it
    hint: str = ""


@dataclass(frozen=True)
class Login:
    """The usual signs that the host holds credentials. An agent may have others."""

    env: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    probe: str = ""  # a shell line that succeeds if it is logged in
    hint: str = ""


@dataclass(frozen=True)
class RelayUse:
    provider: ProviderName
    prelude: str = ""  # shell lines that run ahead of the command
    needs_model: bool = False


@dataclass(frozen=True)
class Rule:
    """What one kind of output line means. `host.agent.events` applies it."""

    when: dict[str, str]
    unless: dict[str, str] = field(default_factory=dict)
    show: str = ""
    working: bool = False
    reply: str = ""
    reply_part: str = ""
    failure: str = ""
    trouble: str = ""
    final: bool = False
    model: str = ""
    conversation: str = ""
    input_tokens: tuple[str, ...] = ()
    output_tokens: tuple[str, ...] = ()
    cost_usd: tuple[str, ...] = ()
    totals: tuple[Literal["input_tokens", "output_tokens", "cost_usd"], ...] = ()


@dataclass(frozen=True)
class Playbook:
    command: str
    format: int = 1
    name: str = ""
    description: str = ""
    rank: int = 100
    probe: str = ""
    prompt: Literal["stdin", "file"] = "file"
    files: bool = False
    git: bool = False
    refuses_root: bool = False
    droppings: tuple[str, ...] = ()
    summary: str = ""
    transcripts: tuple[str, ...] = ()
    disk_mb: int = 0
    memory_mb: int = 0
    install: Install = field(default_factory=Install)
    login: Login = field(default_factory=Login)
    relay: RelayUse | None = None
    output: tuple[Rule, ...] = ()


def paths() -> dict[str, Path]:
    """Every playbook's file by name. The user's own take the place of bundled ones."""
    folders = [bundled("playbooks"), *(folder / "playbooks" for folder in reversed(config.folders()))]
    # Editors and macOS leave hidden companions beside a file.
    return {path.stem: path for folder in folders for path in sorted(folder.glob("[!.]*.toml"))}


def load_all() -> list[Playbook]:
    """In the order in which they are looked for on a host."""
    return sorted(map(load, paths()), key=lambda book: (book.rank, book.name))


def load(reference: str) -> Playbook:
    """By name or by file."""
    if config.names_file(reference):
        return _read(Path(reference))
    if reference not in (known := paths()):
        raise SpikeError(
            "no_such_agent",
            f"No playbook is called {reference!r}.",
            f"Choose one of {', '.join(known)}, name a .toml file, or pass --agent-cmd CMD.",
        )
    return _read(known[reference])


def _read(path: Path) -> Playbook:
    book = read_toml(path, Playbook, _CODE)
    if not book.command.strip():
        raise SpikeError(_CODE, f"{path}: command is empty.", "Give the line that starts the agent.")
    _check_patterns(book, path)
    return replace(book, name=path.stem)


def _check_patterns(book: Playbook, path: Path) -> None:
    """They are first used after the clock has started, when a fault would cost the run."""
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines(book.droppings)
        for rule in book.output:
            for pattern in (*rule.when.values(), *rule.unless.values()):
                re.compile(pattern)
    except re.error as error:
        detail = f"{path}: {error.pattern!r} is no regular expression: {error}."
        raise SpikeError(_CODE, detail, "Correct that value.") from error
    except ValueError as error:
        raise SpikeError(_CODE, f"{path}: droppings: {error}.", "Correct that value.") from error
