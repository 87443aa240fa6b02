"""One stored run.

run.json, seal.json     what was asked, and of which tree
NAME.json               what a phase found; written once, so two controllers agree on it
verdict.json            written once, and last
patch.diff              the patch; rejected.diff, set-aside.diff and late.diff hold what was kept out of it
seal-pieces.json        once gc has freed the sealed tree, in place of seal.json: see `store.packing`
kept/HASH               from then on, the files that `apply` and masking still need
attempts/N/             each of several attempts, stored as a run is; the chosen one's files become the run's
debug.log               what each controller did, for finding faults; it is never shown or shared
logs/                   the host's logs, and home's under names that start with `home-`
"""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from remote_spike.host.objects import Damaged, Objects
from remote_spike.model.debug import log, swallow
from remote_spike.model.errors import SealDamaged
from remote_spike.model.run import Baseline, Evidence, Instant, Prepared, Record, Rules, WorkEnd
from remote_spike.model.seal import Seal
from remote_spike.model.verdict import Verdict
from remote_spike.portable import files
from remote_spike.portable.changes import Entry
from remote_spike.store import documents, packing
from remote_spike.store.home import Home

T = TypeVar("T")
_ATTEMPT_ID = re.compile(r"([0-9a-f]{10})a(\d+)")  # its run's id and its number; a job's id must be hex


@dataclass(frozen=True)
class RunFile(Generic[T]):
    name: str
    kind: type[T]
    durable: bool = False


RECORD = RunFile("run", Record, durable=True)
PREPARED = RunFile("prepared", Prepared, durable=True)
REPEATED = RunFile("repeated", Baseline)  # the baseline, once it has been red as often as a ship is green
CLOCK = RunFile("clock", Instant, durable=True)
CANCELLED = RunFile("cancelled", Instant)
WORK_END = RunFile("sighting", WorkEnd)
EVIDENCE = RunFile("evidence", Evidence, durable=True)
SHIPPED = RunFile("shipped", Verdict, durable=True)  # a ship that waits for its challenge
RELEASED = RunFile("released", Instant)  # the host holds nothing of this run any more
FREED = RunFile("freed", Instant)  # gc has let its sealed content go
SHELL_OPENED = RunFile("shell-opened", Instant, durable=True)  # while its clock ran
VERDICT = RunFile("verdict", Verdict)  # see `Run.decide`: it is plain JSON, for other programs to read
APPLIED = RunFile("applied", Instant)  # the user has taken its patch
DISMISSED = RunFile("dismissed", Instant, durable=True)  # no night is to try its claim again


def new_id() -> str:
    return os.urandom(5).hex()


def seal_bytes(seal: Seal) -> bytes:
    """The seal as it is stored and hashed."""
    return documents.to_json({"format": documents.FORMAT, "seal": seal}).encode()


def parse_seal(content: bytes) -> Seal:
    document = json.loads(content)
    documents.check_format(document, "The seal")
    return documents.validate(Seal, document["seal"])


class Run:
    def __init__(self, home: Home, run_id: str) -> None:
        self.home = home
        self.id = run_id
        named = _ATTEMPT_ID.fullmatch(run_id)
        self.whole_id = named[1] if named else run_id  # of the run that it is an attempt of, or else its own
        self.folder = home.root / "runs" / (f"{named[1]}/attempts/{named[2]}" if named else run_id)
        self.logs = self.folder / "logs"
        self.seal_pieces = self.folder / "seal-pieces.json"
        self.kept = Objects(f"{self.folder}/kept")
        self._loaded: dict[str, object] = {}

    @classmethod
    def create(
        cls,
        home: Home,
        record: Record,
        seal: Seal,
        content: bytes,
        stored: Mapping[RunFile[Any], object] | None = None,
        logs: Path | None = None,
    ) -> Run:
        """Store a new run whole, with the `stored` files and the folder `logs`. `content` is its seal."""
        run = cls(home, record.id)
        vars(run).update(seal=seal, record=record)  # which saves reading them back
        with home.scratch(to_keep=True) as scratch:
            (scratch / "run" / "logs").mkdir(parents=True)
            documents.write(scratch / "run" / "seal.json", content, durable=True)
            for file, value in {RECORD: run.record, **(stored or {})}.items():
                documents.write(scratch / "run" / run._path(file).name, documents.wrap(value), durable=True)
            if logs:
                logs.replace(scratch / "run" / "logs")
            unplaced = [
                cls(home, name) for name in set(os.listdir(home.folder("runs"))) - home.order().keys()
            ]
            unplaced.sort(key=lambda earlier: earlier.record.created)
            home.append_to_order([*(earlier.id for earlier in unplaced), run.whole_id])
            run.folder.parent.mkdir(exist_ok=True)
            (scratch / "run").rename(run.folder)
        return run

    def attempt(self, number: int) -> Run:
        return Run(self.home, f"{self.id}a{number}")

    @property
    def attempts(self) -> list[Run]:
        """Those that are stored, in order. A run that has only one has none."""
        return [
            self.attempt(n) for n in sorted(int(path.name) for path in self.folder.glob("attempts/[0-9]*"))
        ]

    @cached_property
    def record(self) -> Record:
        """A damaged record still has an id, so that its run can be listed and given its verdict."""
        with swallow(SealDamaged):
            return self.need(RECORD)
        with swallow(OSError, ValueError, KeyError, TypeError):
            return documents.validate(Record, json.loads(self._path(RECORD).read_bytes())["value"])
        return Record(self.id, "", "", "", "", "", 0, "")

    @property
    def rules(self) -> Rules:
        """The record's, with the place for tests that gave its verdict: `attach` may have named another."""
        rules = replace(self.record.rules, replay_on=self.verdict().replayed_on)
        return rules if rules.is_fresh else self.record.rules

    @cached_property
    def seal(self) -> Seal:
        return parse_seal(self.sealed_bytes())

    def sealed_bytes(self) -> bytes:
        whole = self.folder / "seal.json"
        for read in (whole.read_bytes, lambda: packing.unpack(self.home, self.seal_pieces)):
            with swallow(OSError):
                if documents.digest(content := read()) == self.record.seal:
                    return content
        raise SealDamaged(f"{whole} is missing or altered.")

    def pack_seal(self) -> int:
        """Returns the bytes that this freed. The seal reads as before."""
        if not (whole := self.folder / "seal.json").exists():
            return 0
        added = packing.pack(self.home, content := self.sealed_bytes(), self.seal_pieces)
        if packing.unpack(self.home, self.seal_pieces) == content:
            whole.unlink()
        return len(content) - added

    def check_files(self) -> None:
        """Raise SealDamaged unless what the verdict rests on is on disk as it was written."""
        self.sealed_bytes()
        for file in (RECORD, PREPARED, CLOCK):
            self._read(cast("RunFile[object]", file))

    def has(self, file: RunFile[T]) -> bool:
        return self._path(file).exists()

    def get(self, file: RunFile[T]) -> T | None:
        return self.need(file) if file.name in self._loaded or self.has(file) else None

    def need(self, file: RunFile[T]) -> T:
        if file.name not in self._loaded:
            try:
                self._loaded[file.name] = documents.validate(file.kind, self._read(file))
            except ValueError as error:
                raise SealDamaged(f"{self._path(file)} was altered.") from error
        return cast("T", self._loaded[file.name])

    def put(self, file: RunFile[T], value: T) -> T:
        """Store a file unless another controller was first, and return the one that stands."""
        if documents.write(self._path(file), documents.wrap(value), once=True, durable=file.durable):
            self._loaded[file.name] = value
            log.info("wrote the file %s", file.name)
        return self.need(file)

    def _read(self, file: RunFile[T]) -> Any:
        try:
            return documents.unwrap(self._path(file).read_bytes(), self._path(file))
        except OSError as error:
            raise SealDamaged(f"{self._path(file)} is missing.") from error

    def _path(self, file: RunFile[T]) -> Path:
        return self.folder / f"{file.name}.json"

    @property
    def clock_started(self) -> bool:
        """True by any trace of it, so that deleting the clock's file buys no second start."""
        is_own = self.has(CLOCK) or self.has(EVIDENCE) or (self.logs / "work.journal").exists()
        return is_own or any(each.clock_started for each in self.attempts)

    @property
    def decided(self) -> bool:
        return self.has(VERDICT)

    def verdict(self) -> Verdict:
        """The verdict, or the same shape with `verdict` None while there is none."""
        if VERDICT.name in self._loaded:
            return self.need(VERDICT)
        if not (path := self._path(VERDICT)).exists():
            return self.undecided()
        try:
            document = json.loads(path.read_bytes())
            documents.check_format(document, path)
            return documents.validate(Verdict, document)
        except (ValueError, KeyError, TypeError) as error:
            raise SealDamaged(f"{path} was altered.") from error

    def undecided(self) -> Verdict:
        record = self.record
        return Verdict(
            run=self.id,
            spike=record.spike,
            claim=record.claim,
            falsify_cmd=record.falsify_cmd,
            seal=record.seal,
            directory=record.directory,
            created=record.created,
            target=record.plan.route.target if record.plan else None,
            budget_seconds=record.budget_seconds,
            spike_file=record.spike_file,
            rerun_of=record.rerun_of,
            rejudge_of=record.rejudge_of,
            continued_from=record.follow_up.continued_from,
            hints=record.follow_up.hints,
            earlier_tries=record.follow_up.tries,
        )

    def decide(self, verdict: Verdict) -> Verdict:
        """Store the verdict unless there is one, and return the one that stands."""
        content = (documents.to_json(verdict, indent=2) + "\n").encode()
        first = documents.write(self._path(VERDICT), content, once=True, durable=True)
        log.info("verdict: %s", verdict.verdict if first else "another controller was first")
        if first:
            self._loaded[VERDICT.name] = verdict  # reading it back would load a validator
        return self.verdict()

    def diff_file(self, name: str = "patch") -> Path | None:
        """`patch`, `rejected`, `set-aside` or `late`. None if that is empty."""
        return path if (path := self.folder / f"{name}.diff").exists() else None

    def diff(self, name: str = "patch") -> Path:
        """As `diff_file`, with an empty file in place of None."""
        return self.diff_file(name) or Path(os.devnull)

    def judged_patch(self) -> Path:
        path, judged = self.diff(), self.verdict().patch
        if judged and judged != documents.digest(files.read(str(path))):
            raise SealDamaged(f"The stored patch of run {self.id} is not the one that was judged.")
        return path

    def read(self, entry: Entry) -> bytes:
        """A sealed file, from home's content or from the few that `keep` has saved."""
        with contextlib.suppress(Damaged):
            return b"".join(self.kept.read(entry.digest))
        return self.home.read(entry)

    def keep(self, entry: Entry) -> None:
        """Save a sealed file from gc, for as long as the run is stored."""
        self.kept.add(self.home.pieces(entry))

    def save_diff(self, name: str, pieces: Iterable[bytes]) -> None:
        documents.write(self.folder / f"{name}.diff", pieces, durable=True)

    def turn(self, *, wait: bool = True) -> AbstractContextManager[bool]:
        """Held for the phases that only one controller may do at a time."""
        return files.lock(self.folder / "lock", wait=wait)

    def discard(self) -> None:
        """Forget a run whose clock never started."""
        if self.record.plan and not self.has(RELEASED):
            self.home.mark_disposable(self.id)
        files.remove(self.folder)
