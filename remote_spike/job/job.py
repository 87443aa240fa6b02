"""One workspace on one host: send a tree, run stages, fetch files, remove it."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from remote_spike.host import transfer
from remote_spike.host.frames import Frame, FrameError
from remote_spike.host.objects import Damaged
from remote_spike.job.connection import Connection
from remote_spike.job.link import Link
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Stage, StageHooks, Tree, Turn
from remote_spike.model.debug import swallow
from remote_spike.model.errors import BadEvidence, HostLost, SpikeError
from remote_spike.model.run import Standing
from remote_spike.model.watch import Watcher
from remote_spike.portable import files
from remote_spike.portable.changes import Entry
from remote_spike.portable.text import size
from remote_spike.store import standing
from remote_spike.store.home import Home
from remote_spike.transport.dial import Dialer

# A host whose disk hangs still sends heartbeats. Counting those leaves out any time that home slept.
_MOST_BEATS_AFTER_STOP = 30


class StopPolicy:
    """Says when to stop a stage. Raising from here abandons the wait, not the stage."""

    def __init__(self, stopping: Callable[[], bool] = bool) -> None:
        self._stopping = stopping

    def should_stop(self) -> bool:
        """Asked before the go, and whenever the host is heard from."""
        return self._stopping()

    def heard(self) -> None:
        """The host spoke, as it does every few seconds, and has not said that the stage has ended."""

    def queued(self, standing: Standing) -> None:
        """The stage has had to wait for its turn, and this is how it stands now."""

    def ended(self) -> None:
        """Nothing runs any more, though logs may still be on their way."""


class Job:
    """Every method rides out a dropped link and resumes where it stopped. The host's logs land in `logs`."""

    def __init__(
        self,
        home: Home,
        dialer: Dialer,
        job_id: str,
        logs: Path,
        watcher: Watcher,
        withheld: Collection[str] = (),
    ) -> None:
        self.id, self.is_local = job_id, dialer.route.is_local
        self.connection = Connection(home, dialer, job_id, watcher, withheld)
        self.home = home
        self._logs = logs
        self.watcher = watcher
        self.listener: Callable[[Link, Frame], None] = lambda *_: None  # hears each frame while a stage runs

    def connect(self) -> None:
        self.connection.attempt(lambda _: None)

    def close(self) -> None:
        self.connection.close()

    def started(self, stage: str) -> bool:
        """Whether the host is known to have taken this stage's go. If so it is never given again."""
        return (self._logs / f"{stage}.journal").exists()

    def start(self, stage: Stage, tree: Tree | None = None) -> None:
        """Send `tree`, if any, and give the go."""

        def action(link: Link) -> None:
            if stream := self._go(link, stage, tree):
                self._note_standing(self.reply(link, stream), stage)
                (self._logs / stage.journal).touch()

        self.connection.attempt(action)

    def run(self, stage: Stage, tree: Tree | None = None, policy: StopPolicy | None = None) -> Outcome:
        """As `start`, then follow the stage to its end."""
        policy = policy or StopPolicy()

        def action(link: Link) -> None:
            self._go(link, stage, tree, stopped=policy.should_stop())
            hooks.connected(link)
            self._follow(link, stage, policy, hooks)

        with closing(stage.hooks(self._logs, self.watcher)) as hooks:
            self.connection.attempt(action)
        return Outcome(self._logs, stage.journal)

    def peek(self, stage: Stage) -> bool:
        """Bring the logs up to date without waiting or starting anything. True if the stage has ended."""
        follow = partial(self._follow, stage=stage, policy=StopPolicy(), hooks=StageHooks(), wait=False)
        return self.connection.attempt(follow)

    def standing(self, stage: str) -> Standing | None:
        """As last heard. None unless the stage has had to wait for its turn."""
        return standing.load(self._logs, stage)

    def ask_for_turn(self, stage: str, turn: Turn, *, again: bool) -> Standing:
        """Hold a place in the host's queue while this link lasts. The turn has come once there is none."""
        request = {"op": "turn", "terms": {**asdict(turn), "stage": stage}, "again": again}
        return standing.parse(self.ask(request).head.get("standing"))

    def stop(self) -> None:
        """Tell the host to end whatever runs, and wait for nothing."""
        self.connection.attempt(lambda link: link.request({"op": "stop"}))

    def withdraw(self) -> bool:
        """Take the job out of the host's queue. False if its turn has come."""
        return self.ask({"op": "withdraw"}).head.get("withdrawn") is True

    def fetch(self, entries: Iterable[Entry]) -> None:
        """Bring changed files into home's store, each checked against its hash."""
        wanted = {entry.digest: entry for entry in entries}
        with self.home.scratch(to_keep=True) as spool:
            self.connection.attempt(lambda link: self._fetch(link, wanted, str(spool)))

    def remove(self) -> None:
        """End whatever still runs, delete the workspace and trim the cache."""
        self.ask({"op": "remove", "cache_bytes": self.home.limits.host_cache_bytes})
        files.remove(self.home.root / "disposable" / self.id)

    def discard(self) -> bool:
        """Give `remove` a short try, and close. False if the workspace is left to gc."""
        self.connection.wind_down()
        with closing(self), swallow(SpikeError, OSError):
            self.remove()
            return True
        return False

    def start_over(self, stage: Stage) -> None:
        """Remove the workspace and the logs of `stage`, so that both can be made afresh."""
        self.ask({"op": "remove", "cache_bytes": self.home.limits.host_cache_bytes})
        for name in stage.logs(self.home.limits):
            files.remove(self._logs / name)

    def collect_garbage(self, collected: Collection[str]) -> tuple[list[str], list[str], int]:
        """Let the host remove these jobs and its cache: those that went, those that stay, the bytes freed."""
        match self.ask({"op": "gc", "collected": list(collected)}).head:
            case {"removed": list(removed), "kept": list(kept), "freed": int(freed)}:
                return list(map(str, removed)), list(map(str, kept)), freed
        raise BadEvidence("The host's answer is malformed.")

    def ask(self, request: dict[str, Any]) -> Frame:
        """The one reply to a request that is safe to repeat."""
        return self.connection.attempt(lambda link: self.reply(link, link.request(request)))

    def reply(self, link: Link, stream: int) -> Frame:
        """The next frame of this stream."""
        while (frame := self.connection.receive(link)).stream != stream:
            pass
        return frame

    def _go(self, link: Link, stage: Stage, tree: Tree | None, stopped: bool = False) -> int | None:
        if self.started(stage.name):
            if not (stage.forwarded and self.standing(stage.name)):
                return None
            # A restart of the host takes these from a stage that waits.
            return link.request({"op": "wake", "env": dict(stage.forwarded), "secrets": dict(stage.secrets)})
        if stopped:  # an earlier go may have arrived; if it did not, this one runs no command
            link.request({"op": "stop"})
        if tree:
            self._sync(link, tree)
        return link.request(stage.request(self.home.limits))

    def _note_standing(self, frame: Frame, stage: Stage) -> Standing | None:
        """Only the answer to the go can say that a stage waits. Later, its agent might be the one to."""
        if not (said := frame.head.get("standing")):
            return None
        may_wait = stage.turn and not stage.turn.granted and not self.started(stage.name)
        if not (may_wait or self.standing(stage.name)):
            return None
        standing.save(self._logs, stage.name, found := standing.parse(said))
        (self._logs / stage.journal).touch()
        if found.place:
            self.watcher.queued(found)
        return found

    def _sync(self, link: Link, tree: Tree) -> None:
        self.watcher.begin("sync")
        private = set(tree.private)
        head = {
            "op": "sync",
            "name": tree.name,
            "private": [e.digest for e in tree.entries if e.path in private],
        }
        stream = link.request(head, json.dumps(tree.entries).encode())
        need = self.reply(link, stream)
        offsets = need.head.get("offsets")
        if not isinstance(offsets, dict) or not all(type(at) is int and at >= 0 for at in offsets.values()):
            raise BadEvidence("The host's answer to the list of files is malformed.")
        needed = [entry for entry, lacking in zip(tree.entries, need.body, strict=False) if lacking]
        self._send_content(link, stream, needed, offsets)

    def _send_content(
        self, link: Link, stream: int, needed: Sequence[Entry], offsets: dict[str, int]
    ) -> None:
        total, done = sum(entry.size for entry in needed), sum(offsets.values())
        items = (
            (
                entry.digest,
                at,
                files.read(self.home.content.path(entry.digest), at) if at else self.home.pieces(entry),
            )
            for entry in needed
            for at in [offsets.get(entry.digest, 0)]
        )
        for head, body in transfer.pack(items):
            link.send(stream, head, body)
            done += len(body)
            self.watcher.progress("sync", done, total)
        self.watcher.end("sync", f"{size(total)} sent")

    def _follow(
        self, link: Link, stage: Stage, policy: StopPolicy, hooks: StageHooks, wait: bool = True
    ) -> bool:
        most = stage.logs(self.home.limits)
        offsets = {name: _size(self._logs / name) for name in most}
        head = {"op": "follow", "stage": stage.name, "offsets": offsets, "wait": wait}
        # If the supervisor is gone, so is its copy of the secrets, and this link lists the changes.
        stream = link.request({**head, "secrets": dict(stage.secrets)})
        ended = stopping = False
        beats_after_stop = 0
        while True:
            frame = self.connection.receive(link)
            op = frame.head["op"] if frame.stream == stream else None
            if frame.head["op"] == "tunnel":
                hooks.take(frame)
            elif found := self._note_standing(frame, stage):
                policy.queued(found)
            elif op == "log":
                step, _, ending = self._append(frame, offsets, most).rpartition(".")
                if ending == "log":
                    self.watcher.output(step, stage.narrate(step, frame.body))
                    age = frame.head.get("age")
                    self.watcher.heard(step, age if type(age) is int and 0 <= age < 1e9 else 0)
            elif op == "ended":
                ended = True
                policy.ended()
            elif op == "done":
                if wait and not ended:
                    raise HostLost("The host has no trace of the work that it had started.")
                return ended
            if not ended:
                policy.heard()
                self.listener(link, frame)
                if not stopping and (stopping := policy.should_stop() or hooks.should_stop()):
                    link.request({"op": "stop", "stage": stage.name})
                beats_after_stop += stopping and frame.head["op"] == "beat"
                if beats_after_stop > _MOST_BEATS_AFTER_STOP:
                    raise SpikeError(
                        "host_error", "The host answers, but does not end the work when told to."
                    )

    def _append(self, frame: Frame, offsets: dict[str, int], most: dict[str, int]) -> str:
        name = str(frame.head.get("name"))
        if name not in most or frame.head.get("offset") != offsets[name]:
            raise BadEvidence("The host sent a log that was not asked for.")
        body = frame.body[: max(most[name] - offsets[name], 0)]
        # Writing at the offset lets two controllers follow one run: both write the same bytes.
        with open(os.open(self._logs / name, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as log:
            log.seek(offsets[name])
            log.write(body)
        offsets[name] += len(frame.body)
        if offsets[name] > most[name]:
            raise BadEvidence(f"The host's {name} is over the limit of {size(most[name])}.")
        return name

    def _fetch(self, link: Link, wanted: dict[str, Entry], spool: str) -> None:
        sizes = {digest: entry.size for digest, entry in wanted.items() if not self.home.content.has(digest)}
        if not sizes:
            return
        receiver = transfer.Receiver(sizes, spool)
        rows = [
            (digest, wanted[digest].path, receiver.offsets.get(digest, 0), sizes[digest]) for digest in sizes
        ]
        stream = link.request({"op": "fetch", "wanted": rows})
        try:
            while receiver.missing:
                if (frame := self.reply(link, stream)).head["op"] != "content":
                    raise Damaged(next(iter(receiver.missing)))
                for digest, content in receiver.take(frame):
                    transfer.keep(self.home.content, digest, content)
        except Damaged as error:
            raise BadEvidence(f"{wanted[str(error)].path} is not what the host listed.") from error
        except FrameError as error:
            raise BadEvidence(f"The host broke the protocol: {error}.") from error


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
