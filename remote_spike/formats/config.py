"""The user's own `config.toml`. Unlike a spike file, it may choose hosts and agents."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from remote_spike.model.attempts import MOST_ATTEMPTS
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import Limits
from remote_spike.model.steps import MOST_ROUNDS


@dataclass(frozen=True)
class Config:
    format: int = 1
    agent: str | None = None
    model: str | None = None
    challenge: bool = False
    challenge_agent: str | None = None
    rounds: int | None = None
    attempts: int = 1
    host: str | None = None
    hosts: tuple[str, ...] = ()
    replay_host: str | None = None
    lend: tuple[str, ...] = ()
    limits: Limits = field(default_factory=Limits)


def folders() -> list[Path]:
    """Where the configuration and the user's playbooks are looked for, in order."""
    from platformdirs import user_config_path

    chosen = os.environ.get("REMOTE_SPIKE_HOME")
    return [*([Path(chosen).expanduser()] if chosen else []), user_config_path("remote-spike")]


def load() -> Config:
    for folder in folders():
        if (folder / "config.toml").exists():
            return _read(folder / "config.toml")
    return Config()


def names_file(agent: str) -> bool:
    """Whether an agent is given as a playbook's file rather than by name."""
    return "/" in agent or agent.endswith(".toml")


def _read(path: Path) -> Config:
    from remote_spike.formats.toml import read_toml

    found = read_toml(path, Config, "bad_config")
    for name, value in asdict(found.limits).items():
        if value < (0 if name == "host_cache_bytes" else 1):
            raise SpikeError("bad_config", f"{path}: limits.{name} is {value}.", "Give a positive number.")
    for name, most in (("rounds", MOST_ROUNDS), ("attempts", MOST_ATTEMPTS)):
        if (count := getattr(found, name)) is not None and not 1 <= count <= most:
            raise SpikeError("bad_config", f"{path}: {name} is {count}.", f"Give 1 to {most}.")

    def placed(agent: str | None) -> str | None:
        # Never from the working directory, where a repository could supply the file.
        return str(path.parent / os.path.expanduser(agent)) if agent and names_file(agent) else agent

    lend = tuple(str(path.parent / os.path.expanduser(each)) for each in found.lend)
    return replace(found, lend=lend, agent=placed(found.agent), challenge_agent=placed(found.challenge_agent))
