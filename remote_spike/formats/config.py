"""The user's own `config.toml`. Unlike a spike file, it may choose hosts and agents."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from remote_spike.model.limits import Limits


@dataclass(frozen=True)
class Config:
    format: int = 1
    agent: str | None = None
    model: str | None = None
    hosts: tuple[str, ...] = ()
    limits: Limits = field(default_factory=Limits)


def folders() -> list[Path]:
    """Where the configuration and the user's playbooks are looked for, in order."""
    from platformdirs import user_config_path

    chosen = os.environ.get("REMOTE_SPIKE_HOME")
    return [*([Path(chosen).expanduser()] if chosen else []), user_config_path("remote-spike")]


def load() -> Config:
    for folder in folders():
        if (folder / "config.toml").exists():
            from remote_spike.formats.toml import read_toml

            return read_toml(folder / "config.toml", Config, "bad_config")
    return Config()
