"""Arguments and groups of flags that several commands take."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from remote_spike.formats import config
from remote_spike.model.errors import SpikeError
from remote_spike.model.route import Route
from remote_spike.model.run import Rules
from remote_spike.store import runs
from remote_spike.store.home import Home, default_root
from remote_spike.store.run import Run

UsualTarget = Annotated[
    str | None,
    Argument(
        metavar="TARGET", help="USER@HOST[:PORT], an SSH alias, or `local`. Default: `host` in config.toml."
    ),
]
Directory = Annotated[Path, Argument(metavar="DIR", help="The spike directory.")]
Project = Annotated[Path | None, Argument(metavar="DIR", help="The project. Default: this directory.")]
SpikePath = Annotated[
    Path | None,
    Argument(
        metavar="SPIKE", help="A spike directory, or a file such as spikes/NAME.md. Default: the one here."
    ),
]
Attempt = Annotated[int | None, Option(min=1, metavar="N", help="Which of the run's attempts to use.")]
RunId = Annotated[
    str | None,
    Argument(
        metavar="RUN",
        help="A run's id, its first characters, or a spike's name. Default: this directory's latest run.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON value, and nothing else, on stdout.")]
SendSecrets = Annotated[
    list[str] | None,
    Option("--send-secret", metavar="PATH", help="Let this secret-looking file leave home. Repeatable."),
]
ShareSecrets = Annotated[
    list[str] | None,
    Option("--send-secret", metavar="PATH", help="Share this file though it holds a secret. Repeatable."),
]
Keep = Annotated[bool, Option("--keep", help="Leave the workspace on the host, and print its path.")]
Detach = Annotated[
    bool, Option("--detach", help="Queue it on the host and exit; `attach` collects the verdict.")
]
CancelOnSignal = Annotated[
    bool, Option("--cancel-on-signal", help="Make Ctrl-C and SIGTERM cancel the run, not detach from it.")
]
Patience = Annotated[
    float | None,
    Option(min=0, metavar="SECONDS", help="How long to keep trying a lost host. Default: 120."),
]
HERE = Path()


_LINK = "Connection"


@dataclass(frozen=True)
class LinkFlags:
    ssh_config: Annotated[
        Path | None, Option("-F", metavar="FILE", help="SSH configuration file.", rich_help_panel=_LINK)
    ] = None
    identity: Annotated[
        Path | None, Option("-i", metavar="KEY", help="Private key.", rich_help_panel=_LINK)
    ] = None
    port: Annotated[
        int | None, Option("-p", metavar="PORT", min=1, max=65535, help="SSH port.", rich_help_panel=_LINK)
    ] = None
    transport: Annotated[
        Literal["fabric", "openssh"] | None,
        Option(help="SSH client. Default: fabric, unless your settings need ssh.", rich_help_panel=_LINK),
    ] = None
    remote_root: Annotated[
        str | None,
        Option(
            metavar="DIR", help="Where the host keeps runs. Default: ~/.remote-spike.", rich_help_panel=_LINK
        ),
    ] = None

    def route(self, target: str) -> Route:
        return self.over(Route(target))

    def words(self) -> list[str]:
        """As arguments that mean the same in any directory."""
        route = self.route("host")
        flags = ("-F", "-i", "-p", "--transport", "--remote-root")
        values = (route.ssh_config, route.identity, route.port, route.transport, route.remote_root)
        return as_words(zip(flags, values, strict=True))

    def to_replay_host(self, rules: Rules) -> Rules:
        """For a command that connects to no other."""
        if self == LinkFlags() or not rules.replay_on:
            return rules
        known = rules.replay_route
        route = known if known and known.target == rules.replay_on else Route(rules.replay_on)
        return replace(rules, replay_route=self.over(route))

    def over(self, route: Route) -> Route:
        """`route`, with whatever these flags say in place of what it remembers."""
        root = self.remote_root
        return Route(
            route.target,
            ssh_config=_absolute(self.ssh_config) or route.ssh_config,
            identity=_absolute(self.identity) or route.identity,
            port=self.port or route.port,
            transport=self.transport or route.transport,
            remote_root=(_absolute(Path(root)) if route.is_local else root) if root else route.remote_root,
        )


def as_words(flags: Iterable[tuple[str, object]]) -> list[str]:
    """Each flag that has a value, and that value."""
    return [word for flag, value in flags if value for word in (flag, str(value))]


def _absolute(path: Path | None) -> str | None:
    return os.path.abspath(path.expanduser()) if path else None


def target_and_path(target: str | None, path: Path | None) -> tuple[str, Path | None]:
    """A command's two arguments. With a host in the configuration, a path alone will do."""
    usual = config.load().host
    is_path = bool(target and re.match(r"\.\.?$|(?!ssh://).*/|.*\.md$", target) and os.path.exists(target))
    if target and path and (is_path or os.path.isdir(target)) and not path.exists():
        remedy = f"The host comes first: {shlex.join([str(path), target])}"
        raise SpikeError("usage", f"{target} is a path, and {path} is none: are they swapped?", remedy)
    if target and (path or not is_path):
        return target, path
    if not usual:
        remedy = 'Name one first, such as me@box, or put a line such as host = "me@box" in config.toml.'
        raise SpikeError("no_host", "No host was given.", remedy)
    return usual, Path(target) if target else None


def open_home() -> Home:
    return Home(default_root(), config.load().limits)


def check_all(reference: str | None) -> None:
    if reference:
        raise SpikeError("usage", "--all stands for every run, so it takes no RUN.", "Give one of the two.")


def find_run(reference: str | None) -> Run:
    return runs.find(open_home(), reference, Path.cwd())


def spike_directory(directory: Path) -> Path:
    """A spike file stands for its tree."""
    from remote_spike.formats import named_spikes

    return named_spikes.tree_of(directory)
