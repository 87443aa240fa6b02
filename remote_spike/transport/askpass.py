"""Bring the questions of the system ssh, and of its jumps, to our own prompt."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from remote_spike.transport.prompts import PERSON_SECONDS, Prompts

# Named pipes keep the answers off the disk and out of every command line and environment.
_SCRIPT = r"""#!/bin/sh
printf '%s\n%s\000' "$SSH_ASKPASS_PROMPT" "$1" >"${0%/*}/questions"
[ "$SSH_ASKPASS_PROMPT" = none ] && exit
IFS= read -r answer <"${0%/*}/answers" && [ -n "$answer" ] && printf '%s\n' "${answer#+}"
"""


class Askpass:
    """An SSH_ASKPASS program. Call `serve` often while ssh connects."""

    def __init__(self, prompts: Prompts) -> None:
        self._prompts = prompts
        self._unread = b""
        self._directory = Path(tempfile.mkdtemp(prefix="remote-spike-ask-"))
        program = self._directory / "askpass"
        program.write_text(_SCRIPT)
        program.chmod(0o700)
        self._questions, self._answers = self._pipe("questions"), self._pipe("answers")
        self.environment = {"SSH_ASKPASS": str(program), "SSH_ASKPASS_REQUIRE": "force"}

    def _pipe(self, name: str) -> int:
        os.mkfifo(self._directory / name, 0o600)
        return os.open(self._directory / name, os.O_RDWR | os.O_NONBLOCK)

    def serve(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._unread += os.read(self._questions, 1 << 16)
        *requests, self._unread = self._unread.split(b"\0")
        for request in requests:
            kind, _, question = request.decode("utf-8", "replace").partition("\n")
            if kind == "none":  # only a notice that a security key wants a touch
                self._prompts.time_limit.renew(PERSON_SECONDS)
                continue
            if kind == "confirm" or "(yes/no" in question:
                answer: str | None = "yes" if self._prompts.confirm(question) else "no"
            else:
                answer = self._prompts.answer(question)
            line = "" if answer is None else "+" + answer.partition("\n")[0]
            os.write(self._answers, os.fsencode(line + "\n"))

    def close(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)
        os.close(self._questions)
        os.close(self._answers)
