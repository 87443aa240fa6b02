"""Run one step's command: log it, watch it, and leave none of its processes behind."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
from typing import Any, Callable

from remote_spike.host import processes
from remote_spike.host.layout import JobFolder, Refusal
from remote_spike.host.logs import DISK_FULL, CappedLog, Redactor
from remote_spike.portable import files
from remote_spike.portable.meter import Meter
from remote_spike.portable.reports import gather
from remote_spike.portable.stall import Stall

_WATCH_SECONDS = 0.25
_REPORT_BYTES = 16 * 2**20
_NOT_STARTED = 127


class Command:
    """A step, whose keys are the fields of `job.stage.Step`.

    It leaves `logs/NAME.log`; `NAME.stdout` if asked; and `NAME.reports`, the files it put in $SPIKE_OUT.
    A `nested` one runs inside another step, whose processes, files and ballast it leaves alone.
    """

    def __init__(
        self, job: JobFolder, step: dict[str, Any], secrets: dict[str, str], *, nested: bool = False
    ) -> None:
        self._nested, self._mark = nested, "none" if nested else job.id
        self._job = job
        self._step = step
        self._secrets = secrets
        self._out = job.path("out", step.get("out") or step["name"])
        self._log = self._open_log("log")
        self._logs = [self._log]
        self._pipes: dict[int, tuple[Redactor, list[CappedLog]]] = {}
        self._printed = 0
        self._wakeup, self._alarm = os.pipe()
        self._child: subprocess.Popen[bytes] | None = None

    def run(
        self, environment: dict[str, str], interrupted: Callable[[], str | None], meter: Meter | None = None
    ) -> tuple[int, str | None]:
        """The exit code, and what `interrupted` said if that is what ended it. A `meter` needs its script."""
        os.set_blocking(self._alarm, False)
        signal.set_wakeup_fd(self._alarm, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        why = None
        paths = {name: self._job.path(path) for name, path in self._step["paths"].items()}
        self._start({**environment, **self._step.get("env", {}), **paths, "SPIKE_OUT": self._out}, meter)
        session, silence = self._child.pid if self._child else None, self._step["silence"]
        stall = silence and Stall(
            silence, self._out, lambda: processes.find(self._mark, os.getpid(), session)
        )
        with contextlib.ExitStack() as stack:
            if meter and session:
                stack.enter_context(meter.watching(session))
            stack.callback(processes.end_all, self._mark, os.getpid(), pause=self._pump, session=session)
            while self._child and self._child.returncode is None and not why:
                self._pump(_WATCH_SECONDS)
                if self._child.returncode is None:
                    why = interrupted() or ("hang" if stall and stall.reached(self._printed) else None)
            has_services = (
                why in (None, "hang") and not self._nested and os.path.isdir(f"{self._out}/service")
            )
            before = self._listing() if has_services else None
        # What a server saves as it ends, as Redis does, is nobody's change, and the next must start afresh.
        for path in self._listing() - before if before else ():
            files.remove(f"{self._job.workspace}/{path}")
        while self._pump(0):
            pass
        self._close()
        code = self._child.returncode if self._child else None
        return _NOT_STARTED if code is None else code, why

    def _listing(self) -> set[str]:
        """What the project's own folders hold. A server's data folder must stay whole."""
        with contextlib.suppress(OSError, Refusal):
            folders = files.parents(self._job.load("index.json"))
            return {path for path, _ in files.walk(self._job.workspace, folders.__contains__)}
        return set()

    def _start(self, environment: dict[str, str], meter: Meter | None) -> None:
        stdout = stderr = self._pipe([self._log])
        if self._step.get("keep_stdout"):
            self._logs.append(self._open_log("stdout"))
            stdout = self._pipe(self._logs)
        try:
            files.remove(self._out)
            os.makedirs(self._out)
            self._child = subprocess.Popen(
                ["/bin/sh", "-c", self._step["command"]],
                cwd=os.path.join(self._job.workspace, self._step["cwd"]),
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=meter.marks.fileno() if meter else stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._log.write(os.fsencode(f"The command did not start: {error}\n"))
        finally:
            for fd in {stdout, stderr}:
                os.close(fd)

    def _open_log(self, ending: str) -> CappedLog:
        return CappedLog(self._job.path("logs", f"{self._step['name']}.{ending}"), self._step["log_bytes"])

    def _pipe(self, logs: list[CappedLog]) -> int:
        ours, theirs = os.pipe()
        self._pipes[ours] = (Redactor(self._secrets), logs)
        return theirs

    def _pump(self, timeout: float) -> bool:
        """Move output to the logs and reap what has exited. False if there was nothing to do."""
        ready = select.select([self._wakeup, *self._pipes], [], [], timeout)[0]
        for fd in ready:
            data = os.read(fd, 2**16)
            if fd == self._wakeup:
                self._reap()
                continue
            redactor, logs = self._pipes[fd]
            text = redactor.feed(data)
            self._printed += len(data)
            for log in logs:
                log.write(text)
            if not data:
                del self._pipes[fd]
                os.close(fd)
        return bool(ready)

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return
                if self._child and pid == self._child.pid:
                    killed = os.WIFSIGNALED(status)
                    self._child.returncode = 128 + os.WTERMSIG(status) if killed else os.WEXITSTATUS(status)

    def _close(self) -> None:
        signal.set_wakeup_fd(-1)
        for fd in (self._wakeup, self._alarm, *self._pipes):
            os.close(fd)
        full = self._job.is_full()
        if not self._nested:
            self._job.drop_ballast()
        if full:
            self._log.write(DISK_FULL.encode())
        for log in self._logs:
            log.close()
        with contextlib.suppress(OSError):
            self._save_reports()

    def _save_reports(self) -> None:
        redactor, found = Redactor(self._secrets), gather(self._out, _REPORT_BYTES)
        reports = {
            name: redactor.whole(content).decode("utf-8", "replace") for name, content in found.items()
        }
        if reports:
            text = json.dumps(reports, ensure_ascii=False).encode("utf-8", "replace")
            files.write(self._job.path("logs", self._step["name"] + ".reports"), [text])
