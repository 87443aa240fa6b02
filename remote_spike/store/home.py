"""Home's state directory.

owner           a random name, by which gc knows this home's jobs on a shared host
runs/ID/        one run: see `store.run`
order           the runs as they were opened, a JSON line each; the wall clock may have been set back
drafted         the held-out tests that a host has seen: see `store.drafted`
disposable/ID   a job on some host from which nothing will be collected, so that gc may remove it
content/HASH    sealed and fetched files
seals/HASH      pieces of the seals of old runs: see `store.packing`
index/          remembered hashes of each spike directory; safe to delete
builds/         what compilers cached in each project's last baseline; safe to delete
lent/           what each project's tests were found to need; safe to delete
suites/         each seal's default regression suite without a patch; safe to delete
scratch/        fresh copies while they are in use
turns/          the locks by which a measured run has the machine to itself
explorations/   the logs of each exploration, and the files that it replaced
digests/        what each night did; nightly.log and nightly.lock are beside it
debug.log       tracebacks of bugs that no stored run was there to log
local/, demo/   the root of the `local` host, and the example that `demo` ran
*.link          see `Home.workplace`
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path

from remote_spike.host.layout import parse_journal
from remote_spike.host.objects import Damaged, Objects
from remote_spike.model.debug import swallow
from remote_spike.model.errors import SealDamaged, SpikeError
from remote_spike.model.limits import Limits
from remote_spike.portable import files
from remote_spike.portable.changes import Entry
from remote_spike.portable.files import lock
from remote_spike.store import documents
from remote_spike.tree.reading import Reader

VARIABLE = "REMOTE_SPIKE_HOME"
_LASTING = "/var/tmp"  # unlike /tmp, it is on disk and outlives a restart


def default_root() -> Path:
    if chosen := os.environ.get(VARIABLE):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_state_path

    return user_state_path("remote-spike").resolve()


def project_key(directory: Path) -> str:
    """The name under which something is kept about a spike directory."""
    return files.measure([os.fsencode(directory)])[1][:24]


class Home:
    def __init__(self, root: Path, limits: Limits) -> None:
        self.root = root
        self.limits = limits
        self.content = Objects(str(root / "content"))
        self.read = Reader(self.pieces)

    def folder(self, name: str) -> Path:
        """One of the folders above, made if need be. Only the user may look inside."""
        try:
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            (self.root / name).mkdir(0o700, exist_ok=True)
        except OSError as error:
            raise SpikeError(
                "state_unwritable",
                f"The state directory {self.root} cannot be written: {error.strerror}.",
                f"Free some space, or set {VARIABLE} to another directory.",
            ) from error
        return self.root / name

    def workplace(self, name: str) -> Path:
        """A folder in which a project's own commands run. A space in its path would break many of them.

        Where the state directory has one, as on macOS, the folder lies elsewhere and `NAME.link` leads to it.
        """
        if not re.search(r"\s", str(self.root)):
            return self.folder(name)
        link = self.folder(".") / f"{name}.link"
        with lock(link.with_suffix(".lock")):
            # After the system has tidied it away, anyone could make a folder of that name.
            if not (link.is_dir() and link.stat().st_uid == os.getuid()):
                link.unlink(missing_ok=True)
                lasting = _LASTING if os.access(_LASTING, os.W_OK) else None
                link.symlink_to(tempfile.mkdtemp(prefix=f"remote-spike-{name}-", dir=lasting))
        return link.resolve()

    @property
    def local_root(self) -> Path:
        """The root of the `local` host. A job that is in `local/` already keeps it there."""
        return self.root / "local" if any(self.root.glob("local/jobs/*")) else self.workplace("local")

    @cached_property
    def owner(self) -> str:
        path = self.folder(".") / "owner"
        if not path.exists():
            documents.write(path, os.urandom(8).hex().encode(), once=True)
        return path.read_text()

    def append_to_order(self, run_ids: Iterable[str]) -> None:
        lines = (f"\n{json.dumps({'format': documents.FORMAT, 'run': name})}\n" for name in run_ids)
        files.write(str(self.folder(".") / "order"), ["".join(lines).encode()], flags=os.O_APPEND)

    def order(self) -> dict[str, int]:
        """Each run's place. One that an earlier release stored has none, until the next run is opened."""
        with contextlib.suppress(FileNotFoundError):
            names = (str(line.get("run")) for line in parse_journal((self.root / "order").read_bytes()))
            return {name: place for place, name in enumerate(dict.fromkeys(names))}
        return {}

    def mark_disposable(self, job_id: str) -> None:
        with swallow(OSError, SpikeError):  # without the mark, gc names the job and leaves it
            (self.folder("disposable") / job_id).touch()

    def holding_job(self, job_id: str) -> AbstractContextManager[bool]:
        """Mark a job as disposable, but keep gc from it meanwhile, even while its link is down."""
        return lock(self.folder("disposable") / job_id)

    def pieces(self, entry: Entry) -> Iterator[bytes]:
        try:
            yield from self.content.read(entry.digest)
        except Damaged:
            raise SealDamaged(f"Home's stored copy of {entry.path} is missing or altered.") from None

    def holding_content(self, *, to_free: bool = False) -> AbstractContextManager[bool]:
        """Hold this while using content that no stored run refers to yet, so that gc leaves it."""
        return lock(self.folder(".") / "content.lock", shared=not to_free, wait=not to_free)

    @contextmanager
    def scratch(self, *, to_keep: bool = False) -> Iterator[Path]:
        """A private, empty folder. Its lock tells gc whether its user is still alive.

        What is written in one `to_keep` can be renamed into the state directory.
        """
        folder = (self.folder if to_keep else self.workplace)("scratch") / os.urandom(6).hex()
        try:
            with lock(folder.with_suffix(".lock")):
                folder.mkdir()
                yield folder
        finally:
            files.discard(str(folder))
            files.remove(str(folder.with_suffix(".lock")))
