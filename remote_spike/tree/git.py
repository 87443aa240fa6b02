"""The one way that we call git: no hooks, no monitor, no prompts, and no say for the caller's variables."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from remote_spike.model.errors import SpikeError
from remote_spike.portable.changes import Kind
from remote_spike.portable.files import CHUNK_BYTES
from remote_spike.portable.repository import NEUTRAL, NO_CONVERSION
from remote_spike.portable.text import last_lines, plain_output

ANY_EXIT = range(256)
MODES: dict[Kind, str] = {"file": "100644", "exec": "100755", "link": "120000"}
KINDS = {mode: kind for kind, mode in MODES.items()}
SUBMODULE = "160000"
# A large file passes through git without being held. Git would also take it for binary in a diff.
STREAMING = ("core.bigFileThreshold=8m",)
SMALL_WINDOWS = ("core.packedGitWindowSize=4m", "core.packedGitLimit=16m")
_SETTINGS = ("core.fsmonitor=", f"core.hooksPath={os.devnull}", "core.untrackedCache=false")
_NEUTRAL_SETTINGS = (f"core.excludesFile={os.devnull}", f"core.attributesFile={os.devnull}")
_VARIABLES = {
    "LC_ALL": "C",
    "GIT_FLUSH": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
}
# These say where git and the user's settings are. The others, such as GIT_DIR in a hook, would redirect us.
_INHERITED = frozenset({"GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"})
_RAW_BYTES = f"{NO_CONVERSION} !diff !whitespace\n"


@dataclass(frozen=True)
class Git:
    """Git, run in `cwd`. Without `git_dir` it looks for a repository as usual."""

    cwd: Path
    git_dir: Path | None = None
    work_tree: Path | None = None  # default: `cwd`
    user_config: bool = False  # whether the user's global configuration and excludes count
    variables: Mapping[str, str] = field(default_factory=dict)  # these outrank all others
    settings: tuple[str, ...] = ()  # for every command

    def run(
        self,
        *args: str,
        settings: Iterable[str] = (),
        stdin: bytes | IO[bytes] = b"",
        stdout: IO[bytes] | None = None,
        ok: Container[int] = (0,),
    ) -> subprocess.CompletedProcess[bytes]:
        """Run one command. An exit code that is not in `ok` is a SpikeError."""
        command = ["git"]
        if self.git_dir:
            command += [f"--git-dir={self.git_dir}", f"--work-tree={self.work_tree or self.cwd}"]
        neutral = () if self.user_config else _NEUTRAL_SETTINGS
        for setting in (*_SETTINGS, *neutral, *self.settings, *settings):
            command += ["-c", setting]
        try:
            done = subprocess.run(
                [*command, *args],
                cwd=self.cwd,
                env=self._environment(),
                input=stdin if isinstance(stdin, bytes) else None,
                stdin=None if isinstance(stdin, bytes) else stdin,
                stdout=stdout or subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except OSError as error:
            if error.filename == "git":
                remedy = "Install git and put it on the PATH."
                raise SpikeError("git_missing", f"git cannot be run: {error.strerror}.", remedy) from error
            detail = f"git cannot be run in {self.cwd}: {error.strerror}."
            raise SpikeError("git_failed", detail, "Check that the folder exists and is readable.") from error
        if done.returncode not in ok:
            detail = f"git failed in {self.cwd}: {complaint(done)}"
            raise SpikeError("git_failed", detail, "Check that `git status` works there.")
        return done

    def records(self, *args: str, stdin: bytes = b"", ok: Container[int] = (0,)) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.run(*args, stdin=stdin, ok=ok).stdout).split("\0")[:-1]

    def pieces(self, *args: str, ok: Container[int] = (0,)) -> Iterator[bytes]:
        """A command's output, which may be too large to hold."""
        with tempfile.TemporaryFile() as output:
            self.run(*args, stdout=output, ok=ok)
            output.seek(0)
            yield from iter(lambda: output.read(CHUNK_BYTES), b"")

    def word(self, *args: str, stdin: bytes | IO[bytes] = b"", ok: Container[int] = (0,)) -> str:
        """A command's output without its last newline, or nothing if it failed in a way that is `ok`."""
        done = self.run(*args, stdin=stdin, ok=ok)
        return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def _environment(self) -> dict[str, str]:
        kept = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k in _INHERITED}
        return kept | _VARIABLES | ({} if self.user_config else NEUTRAL) | dict(self.variables)


def listed(records: Iterable[str]) -> bytes:
    """The input of a command that was given `-z`."""
    return b"".join(os.fsencode(record) + b"\0" for record in records)


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return last_lines(plain_output(done.stderr), 5)


@contextmanager
def private_git(
    work_tree: Path | None = None, *, user_config: bool = False, hashing: str = "sha1", excludes: str = ""
) -> Iterator[Git]:
    """Git with an empty, throwaway repository that converts nothing, over `work_tree` or an empty folder."""
    with tempfile.TemporaryDirectory(prefix="remote-spike-git-") as name:
        scratch = Path(name).resolve()
        git_dir = scratch / "git"
        # Laid out by hand: `git init` would cost a process and copy the user's templates.
        for folder in (git_dir / "objects", git_dir / "refs", git_dir / "info", scratch / "tree"):
            folder.mkdir(parents=True)
        (git_dir / "HEAD").write_text("ref: refs/heads/unborn\n")
        (git_dir / "config").write_text(
            f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {hashing}\n"
        )
        (git_dir / "info" / "attributes").write_text(_RAW_BYTES)
        (git_dir / "info" / "exclude").write_bytes(os.fsencode(excludes))
        yield Git(work_tree.resolve() if work_tree else scratch / "tree", git_dir, user_config=user_config)


def stays_inside(path: str) -> bool:
    """Whether a relative path names something within its tree, and outside `.git`."""
    return "\0" not in path and {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/"))
