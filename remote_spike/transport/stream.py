"""What every transport gives: a byte stream to one command."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

# Ask the user a question; the flag says whether the answer is secret. None stands for no terminal.
Ask = Callable[[str, bool], str]

STALL_SECONDS = 10.0


class Stream(Protocol):
    """One thread may receive while another sends, and any thread may close."""

    def send(self, data: bytes) -> None:
        """Write all of `data`. Raises LinkDown if the stream ended or took nothing for STALL_SECONDS."""

    def receive(self, timeout: float) -> bytes | None:
        """Some of the command's stdout: None if nothing came in time, and empty once the stream ended."""

    def ending(self) -> tuple[int | None, str]:
        """Once the stream ended: the command's exit status (None if the link fell) and its last stderr."""

    def close(self) -> None:
        """Release everything without waiting for the far side. Closing twice is fine."""
