"""Errors that a user can act on. A kill is a result, never one of these."""

from __future__ import annotations

import errno

from remote_spike.model.debug import log_unexpected


class SpikeError(Exception):
    """A refusal: a stable `code`, what was found, and what to do next."""

    def __init__(self, code: str, detail: str, remedy: str = "") -> None:
        super().__init__(f"{detail} {remedy}".strip())
        self.code = code
        self.detail = detail
        self.remedy = remedy
        self.private = ""  # more for the terminal, which goes into no JSON, digest or log


class LinkDown(SpikeError):
    """The network failed. This is the only error that is worth a retry."""

    def __init__(
        self, detail: str, remedy: str = "Check that the host is up and that ssh reaches it."
    ) -> None:
        super().__init__("host_unreachable", detail, remedy)


class HostLost(SpikeError):
    """The host no longer holds the job."""

    def __init__(self, detail: str) -> None:
        super().__init__("host_lost", detail, "Start the run again.")


class BadEvidence(SpikeError):
    """The host sent something malformed or over a limit."""

    def __init__(self, detail: str) -> None:
        super().__init__("bad_evidence", detail, "Try again on a clean host.")


class SealDamaged(SpikeError):
    """Something that home stored is missing or altered."""

    def __init__(self, detail: str) -> None:
        super().__init__("seal_damaged", detail, "Start a new run from the spike directory.")


class NotCollected(SpikeError):
    """The clock has started but there is no verdict yet; a later `attach` can still get one."""


def interruption() -> SpikeError:
    return NotCollected("interrupted", "Interrupted.")


def as_refusal(error: BaseException) -> SpikeError:
    """Any failure at home, in words that a user can act on."""
    if isinstance(error, SpikeError):
        return error
    if isinstance(error, OSError):
        said = str(error).removeprefix(f"[Errno {error.errno}] ")
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            remedy = "Free some space; `remote-spike gc` may help."
            return SpikeError("disk_full", f"The disk at home is full: {said}.", remedy)
        return SpikeError("home_error", f"At home: {said}.", "Check that path, and its permissions.")
    path = log_unexpected(error)
    remedy = f"This is a bug; {path or '--verbose'} shows where."
    return SpikeError("internal_error", f"{type(error).__name__}: {error}", remedy)
