"""Answer one connection's requests about one job. Whatever must outlive it is in the job's files."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
import time
from typing import Any, Callable, Iterator

from remote_spike.host import gc, inventory, processes, queue, snapshot, transfer
from remote_spike.host.checkout import Checkout
from remote_spike.host.frames import Frame
from remote_spike.host.layout import FRESH, NO_ROOM, PREPARING, REVIEW, JobFolder, Refusal, next_try
from remote_spike.host.serve.follow import Follower
from remote_spike.host.serve.shell import Shell
from remote_spike.host.setup import toolchains
from remote_spike.host.stage import starting
from remote_spike.host.stage.environment import Login, for_job
from remote_spike.host.tunnel import Tunnel
from remote_spike.host.wire import Wire
from remote_spike.portable import files
from remote_spike.portable.ports import Turns

_QUICKEST_POLL, _SLOWEST_POLL = 0.003, 0.25
_MOST_ROWS_SHOWN = 20_000  # these fit one frame, and the likeliest come first


def main(unread: bytes, sources: dict[str, str]) -> None:
    processes.drop_pythons_name()  # the supervisors inherit that
    wire = Wire(unread)
    with contextlib.suppress(EOFError):
        opening = None
        while opening is None:
            opening = wire.receive(_SLOWEST_POLL)
        attend(wire, Server(wire, opening.head, sources).woken)


def attend(wire: Wire, make: Callable[[], Server]) -> None:
    """Serve until home hangs up."""
    with contextlib.suppress(EOFError):
        server = make()
        try:
            server.serve()
        except (Refusal, OSError) as error:
            wire.send(0, server.explain(error))
            while True:  # home may be sending still, and would miss the error if its write failed first
                wire.receive(_SLOWEST_POLL)
        finally:
            server.close()


class Server:
    def __init__(self, wire: Wire, opening: dict[str, Any], sources: dict[str, str]) -> None:
        self._wire = wire
        self._sources = sources
        self._opening = opening
        self._owner = opening["owner"]
        # From the account's home, since a login script may have changed directory.
        root = os.path.join(os.path.expanduser("~"), os.path.expanduser(opening["root"]))
        self._job = JobFolder(os.path.abspath(root), opening["job"])
        self._login = Login() if opening["login"] else None
        self._checkout: Checkout | None = None
        self._follower: Follower | None = None
        self._shell: Shell | None = None
        self._ticket: queue.Ticket | None = None
        self._had_job = False
        self._turns = Turns("host")
        self._handlers: dict[str, Callable[[Frame], None]] = {
            "beat": lambda _: None,
            "sync": self._sync,
            "content": self._content,
            "start": self._start,
            "wake": self._wake,
            "turn": self._turn,
            "room": self._room,
            "withdraw": self._withdraw,
            "next_try": self._next_try,
            "follow": self._follow,
            "stop": self._stop,
            "fetch": self._fetch,
            "remove": self._remove,
            "gc": self._gc,
            "jobs": self._jobs,
            "look": self._look,
            "shell": self._open_shell,
            "become": self._become_worker,
            "input": self._to_shell,
            "size": self._to_shell,
            "tunnel": Tunnel(self._job, wire).take,
        }
        wire.compress = opening["compress"]
        python = ".".join(map(str, sys.version_info[:3]))
        account = {"uid": os.getuid(), "machine": os.uname().nodename, "machine_id": _machine_id()}
        wire.send(0, {"op": "hello", "folder": self._job.folder, "python": python, **account})

    def woken(self) -> Server:
        """This server, once it has put back in the queue whatever a restart of the host left there."""
        with contextlib.suppress(OSError):
            starting.wake(self._job.root, self._variables)
        return self

    def serve(self) -> None:
        asked = time.monotonic()
        while True:
            busy = self._follower and not self._follower.done and self._follower.advance()
            # A short stage is noticed at once, and a long one costs next to nothing.
            pause = min(max((time.monotonic() - asked) / 30, _QUICKEST_POLL), _SLOWEST_POLL)
            frame = self._wire.receive(0 if busy else pause)
            if frame:
                self._handlers[frame.head["op"]](frame)
                asked = time.monotonic() if frame.stream else asked
            elif self._had_job and not self._job.exists():
                return  # home finished the job over another link, and this one is dead

    def explain(self, error: Refusal | OSError) -> dict[str, Any]:
        if isinstance(error, OSError):
            code = "host_disk_full" if error.errno in NO_ROOM else "host_error"
            return {"op": "error", "code": code, "detail": f"On the host, under {self._job.root}: {error}."}
        if error.code == "wiped":
            processes.end_all(self._job.id)
        return {"op": "error", "code": error.code, "detail": str(error)}

    def close(self) -> None:
        if self._shell:
            self._shell.close()
        if self._login:
            self._login.close()

    def _variables(self) -> dict[str, str]:
        return self._login.environment() if self._login else dict(os.environ)

    def _replier(self, frame: Frame) -> Callable[..., None]:
        return functools.partial(self._wire.send, frame.stream)

    def _sync(self, frame: Frame) -> None:
        if self._login:
            self._login.ask()
        if not self._job.exists():
            self._job.create(self._owner, frame.head["name"])
        self._had_job = True
        # Held until this process ends, so that gc keeps away.
        files.try_lock(os.open(self._job.path("attended"), os.O_RDWR | os.O_CREAT))
        if os.path.exists(self._job.path("index.json")):
            self._replier(frame)({"op": "need", "offsets": {}})
            return
        checkout = Checkout(self._job, json.loads(frame.body), frame.head["private"])
        self._replier(frame)({"op": "need", "offsets": checkout.receiver.offsets}, bytes(checkout.needed))
        self._checkout = None if checkout.finish() else checkout

    def _content(self, frame: Frame) -> None:
        if self._checkout:
            self._checkout.take(frame)
            if self._checkout.finish():
                self._checkout = None

    def _start(self, frame: Frame) -> None:
        _return_memory()
        self._job.keep_program(self._sources)
        ticket, self._ticket = self._ticket, None
        starting.start(self._job, frame.head, self._variables, self._turns, ticket)
        if ticket:
            ticket.close()
        # A job keeps its turn from its baseline to its work, so that it never waits on the clock.
        if frame.head["stage"]["name"] not in PREPARING:
            self._turns.close()
        ticket = queue.waited_for(self._job, frame.head["stage"]["name"])
        self._replier(frame)({"op": "started", "standing": ticket and ticket.standing()})

    def _wake(self, frame: Frame) -> None:
        starting.wake(self._job.root, self._variables, self._job.id, frame.head)
        self._replier(frame)({"op": "done"})

    def _turn(self, frame: Frame) -> None:
        """This connection holds a place in the queue, for a stage that home must start itself."""
        if not self._job.exists():
            raise self._job.wiped()
        terms = frame.head["terms"]
        self._ticket = self._ticket or queue.join(self._job, terms)
        if not self._ticket.take_slot(lone=terms["lone"] and not frame.head["again"]):
            self._turns.close()  # those ahead may need the ports
        self._replier(frame)({"op": "done", "standing": self._ticket.standing()})

    def _room(self, frame: Frame) -> None:
        self._replier(frame)({"op": "done", "room": queue.has_room(self._job.root, frame.head["jobs"])})

    def _withdraw(self, frame: Frame) -> None:
        self._replier(frame)({"op": "done", "withdrawn": queue.withdraw(self._job)})

    def _next_try(self, frame: Frame) -> None:
        is_known = not self._job.running(REVIEW)
        ticket = queue.of_job(later := JobFolder(self._job.root, next_try(self._job.id)))
        if is_known and not ticket and later.exists():  # a restart or a full disk left it half made
            gc.remove_job(later)
        self._replier(frame)({"op": "done", "known": is_known, "standing": ticket and ticket.standing()})

    def _follow(self, frame: Frame) -> None:
        self._follower = Follower(self._job, frame.head, self._replier(frame))

    def _stop(self, frame: Frame) -> None:
        if not self._job.exists():
            raise self._job.wiped()
        if frame.head.get("stage") and self._job.running(REVIEW):
            return  # that stage has ended
        self._job.drop_ballast()
        files.write(self._job.path("stop"), [])

    def _fetch(self, frame: Frame) -> None:
        workspace = self._job.workspace

        def content(digest: str, path: str, offset: int, size: int) -> Iterator[bytes]:
            source = self._job.kept.path(digest) if self._job.kept.has(digest) else f"{workspace}/{path}"
            with contextlib.suppress(OSError):  # home notices what is missing
                for piece in files.read(source, offset):
                    if offset >= size:
                        return
                    yield piece[: size - offset]
                    offset += len(piece)

        for head, body in transfer.pack((row[0], row[2], content(*row)) for row in frame.head["wanted"]):
            self._wire.send(frame.stream, head, body)
        self._replier(frame)({"op": "done"})

    def _remove(self, frame: Frame) -> None:
        self._follower, self._had_job = None, False
        gc.remove_job(self._job)
        self._turns.close()
        gc.trim_cache(self._job.root, frame.head["cache_bytes"])
        self._replier(frame)({"op": "done"})

    def _gc(self, frame: Frame) -> None:
        removed, kept, freed = gc.collect(self._job.root, self._owner, set(frame.head["collected"]))
        self._replier(frame)({"op": "done", "removed": removed, "kept": kept, "freed": freed})

    def _jobs(self, frame: Frame) -> None:
        self._replier(frame)({"op": "done", "jobs": inventory.jobs(self._job.root, self._owner)})

    def _look(self, frame: Frame) -> None:
        rows = snapshot.look(self._job, frame.head["step"], self._job.load("index.json"))[:_MOST_ROWS_SHOWN]
        self._replier(frame)({"op": "done"}, "".join(json.dumps(row) + "\n" for row in rows).encode())

    def _open_shell(self, frame: Frame) -> None:
        self._job.keep_program(self._sources)
        stage = {**frame.head["stage"], **self._job.load("stages/prepare")}
        variables = for_job(self._job, stage, self._variables())
        variables = toolchains.with_tools(self._job, variables, for_agent=False)
        self._shell = Shell(self._job, frame.head, variables, self._replier(frame))

    def _become_worker(self, frame: Frame) -> None:
        """Hand the connection to `fresh.worker`, which greets home anew."""
        variables = for_job(self._job, self._job.load("stages/prepare"), self._variables())
        del variables[processes.MARK]  # it must outlive the job's removal
        if not os.path.exists(self._job.path(FRESH)):
            raise self._job.wiped()
        opening = json.dumps({**self._opening, "root": self._job.root, "login": False})
        self._wire.hand_over([self._job.path(FRESH), "serve", opening], variables)

    def _to_shell(self, frame: Frame) -> None:
        if self._shell:
            self._shell.take(frame)


def _machine_id() -> str:
    """A digest, since the id itself is meant to stay on its machine."""
    with contextlib.suppress(OSError):
        return files.measure(files.read("/etc/machine-id"))[1][:16]
    return ""


def _return_memory() -> None:
    """glibc keeps what a large manifest took, and every process of a long wait would inherit it."""
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)
