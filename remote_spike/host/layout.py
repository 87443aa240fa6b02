"""Where a job lives on the host. All of its state is in these files, so any connection can pick it up.

ROOT/cache/HASH            content that home has sent before
ROOT/jobs/ID/job.json      format, owner and the workspace's name
             tree/NAME/    the workspace; for a subfolder of a repository, NAME has several parts
             private.json  the sent secrets, which enter no cache and no commit
             sealed.json   the hashes of its files, which the cache keeps while the job may need them
             index.json    every file as it was placed; written last, so it marks a finished sync
             own-values.json  the sent files that came with a secret's value in them
             program-*.py  this package, for steps to run
             stages/NAME   a stage's steps; created once, and locked while its supervisor lives
             logs/         append-only: NAME.journal for a stage, NAME.log and the like for a step
             kept/HASH     changed files, as a snapshot found them
             aux/, out/    files for the steps, and from them; aux/bin is on their PATH
             ticket, slot  its place among the other jobs: see `queue`
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import json
import os
import shlex
import sys
import zlib
from typing import Any

from remote_spike.host.objects import Objects
from remote_spike.portable import files
from remote_spike.portable.text import json_value

FORMAT = 1
PROMPT = "prompt.md"  # under aux/
CHECKING = "checking"  # locked while a check runs
VOID = "void.json"  # what the latest check between rounds found that would void the try
REVIEW = "review"  # the stage after a job's work that decides on a further try
SEALED = "sealed.json"
PREPARING = ("prepare", "continue")  # the stages before a job's work
WARM = "warm"  # the report of a set-up that was laid out from the cache
READ_BY_SETUP = "read.json"  # the sent files that it may have read
STORED_AS = "stored-as.json"  # the hash of the cache's copy of what set-up made
COLD = "SPIKE_COLD"  # a variable that forbids that
FRESH = "spike-fresh"  # the program that serves a fresh environment's job: see `fresh.main`
# Variables for the set-up's step. It runs inside FRESH, its result is not to be stored, and a JSON object
# with the `secrets` to blot out of what it writes, in the job and, if `in_home`, in the account's home.
CONFINED, UNSTORED, SCRUB = "SPIKE_CONFINED", "SPIKE_UNSTORED", "SPIKE_SCRUB"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_BALLAST_BYTES = 2**18


class Refusal(Exception):
    """The host cannot do what home asked."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


class JobFolder:
    def __init__(self, root: str, job: str) -> None:
        self.root = root
        self.id = job
        self.folder = f"{root}/jobs/{job}"
        self.cache = Objects(f"{root}/cache")
        self.kept = Objects(self.path("kept"))
        self.program = sys.argv[0]  # for a connection, see `keep_program`

    @classmethod
    def of_step(cls) -> JobFolder:
        """The job whose step this process is."""
        jobs, job = os.path.split(os.path.dirname(os.environ["SPIKE_PROGRAM"]))
        return cls(os.path.dirname(jobs), job)

    def path(self, *parts: str) -> str:
        return os.path.join(self.folder, *parts)

    def exists(self) -> bool:
        return os.path.exists(self.path("job.json"))

    def create(self, owner: str, name: str) -> None:
        for folder in (self.root, self.folder):
            os.makedirs(folder, 0o700, exist_ok=True)
        for folder in ("logs", "stages", "scratch"):
            os.makedirs(self.path(folder), exist_ok=True)
        # Folders of the workspace go on PATH, which a colon would split.
        self.save("job.json", {"format": FORMAT, "owner": owner, "name": name.replace(":", "_")})
        files.write(self.path("runnable"), [], 0o700)
        if not os.access(self.path("runnable"), os.X_OK):
            files.remove(self.folder)
            detail = f"On the host, {self.root} is on a disk mounted noexec, where no test's tools can run."
            raise Refusal("host_noexec", detail)

    @property
    def workspace(self) -> str:
        return self.path("tree", self.load("job.json")["name"])

    @property
    def top(self) -> str:
        """The workspace, or the top of the repository that it is a subfolder of."""
        return self.path("tree", self.load("job.json")["name"].partition("/")[0])

    @property
    def private(self) -> set[str]:
        return set(self.load_or("private.json", ()))

    def save(self, name: str, value: Any) -> None:
        self.replace(self.path(name), json.dumps(value))

    def keep_program(self, sources: dict[str, str]) -> None:
        """Write the program that steps and Slurm jobs run. A stage of another release keeps its own."""
        text = f"{sources['remote_spike/host/boot.py']}\nrun_module({sources!a})\n"
        self.program = self.path(f"program-{zlib.crc32(text.encode()):08x}.py")
        if self.exists() and not os.path.exists(self.program):
            self.replace(self.program, text)

    def command(self, module: str, **plan: Any) -> str:
        """A shell's words that run a module's `main` on this job."""
        text = json.dumps({"root": self.root, "job": self.id, **plan})
        return shlex.join([sys.executable, "-I", "-S", "-B", "-X", "utf8", self.program, module, text])

    def replace(self, path: str, text: str) -> None:
        """Write a file of the job's or of its root's, whole or not at all."""
        draft = self.path(f"{os.path.basename(path)}.{os.getpid()}")
        files.write(draft, [text.encode()], 0o600)
        os.replace(draft, path)

    def load(self, name: str) -> Any:
        try:
            return json.loads(b"".join(files.read(self.path(name))))
        except (FileNotFoundError, NotADirectoryError, ValueError) as error:
            raise self.wiped() from error

    def load_or(self, name: str, default: Any) -> Any:
        return self.load(name) if os.path.exists(self.path(name)) else default

    def wiped(self) -> Refusal:
        return Refusal("wiped", f"The workspace at {self.folder} was wiped.")

    def claim(self, stage: dict[str, Any]) -> int | None:
        """A locked descriptor for the one caller that may start this stage; None for every other."""
        draft = self.path("stages", f".{os.getpid()}")
        files.write(draft, [json.dumps(stage).encode()])
        fd = os.open(draft, os.O_RDWR)
        fcntl.flock(fd, fcntl.LOCK_EX)
        try:
            os.link(draft, self.path("stages", stage["name"]))
        except FileExistsError:
            os.close(fd)
            return None
        finally:
            os.unlink(draft)
        return fd

    def running(self, stage: str) -> bool:
        return locked(self.path("stages", stage))

    def is_stopped(self) -> bool:
        """Whether home has told it to stop, or removed it."""
        return os.path.exists(self.path("stop")) or not self.exists()

    def is_submitted(self, stage: str) -> bool:
        """Whether the stage was handed to Slurm."""
        return os.path.exists(self.path(f"{stage}.slurm"))

    def ended(self, stage: str) -> bool:
        return any(event.get("event") == "ended" for event in self.events(stage))

    def record(self, stage: str, event: str, **facts: Any) -> None:
        # The leading newline ends any line that a full disk cut short.
        line = b"\n" + json.dumps({"event": event, **facts}).encode() + b"\n"
        for _ in range(2):
            with contextlib.suppress(OSError), open(self.path("logs", f"{stage}.journal"), "ab") as journal:
                journal.write(line)
                journal.flush()
                return
            self.drop_ballast()

    def events(self, stage: str) -> list[dict[str, Any]]:
        try:
            return parse_journal(b"".join(files.read(self.path("logs", f"{stage}.journal"))))
        except OSError:
            return []

    def tail(self, step: str, most: int) -> str:
        log = self.path("logs", f"{step}.log")
        return b"".join(files.read(log, max(os.path.getsize(log) - most, 0))).decode("utf-8", "replace")

    def take_ballast(self) -> None:
        """Hold a little space, so that an agent which fills the disk cannot stop the evidence being saved."""
        with contextlib.suppress(OSError), open(self.path("ballast"), "wb") as ballast:
            ballast.write(os.urandom(4096) * (_BALLAST_BYTES // 4096))

    def is_full(self) -> bool:
        """By trying, since a quota shows in no figure."""
        try:
            with open(self.path("room"), "wb") as room:
                room.write(os.urandom(8192))
        except OSError as error:
            return error.errno in NO_ROOM
        finally:
            files.remove(self.path("room"))
        return False

    def drop_ballast(self) -> None:
        files.remove(self.path("ballast"))


def next_try(job_id: str) -> str:
    """The id of the try that follows this one, if any does. Home and host each work it out."""
    return files.measure([job_id.encode()])[1][: len(job_id)]


def job_folders(root: str) -> list[JobFolder]:
    names = os.listdir(f"{root}/jobs") if os.path.isdir(f"{root}/jobs") else ()
    return [JobFolder(root, name) for name in sorted(names)]


def parse_journal(text: bytes) -> list[dict[str, Any]]:
    events = map(json_value, filter(None, text.splitlines()))
    return [event for event in events if isinstance(event, dict)]


def locked(path: str) -> bool:
    """Whether a live process holds this file's exclusive lock."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return not files.try_lock(file.fileno(), shared=True)
    return False
