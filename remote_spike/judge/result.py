"""What one gate found."""

from __future__ import annotations

from dataclasses import dataclass

from remote_spike.model.verdict import Finding


@dataclass(frozen=True)
class GateResult:
    """With no reasons the gate held, unless it never `ran`."""

    reasons: tuple[Finding, ...] = ()
    detail: str = ""  # what was checked, or why nothing was
    ran: bool = True
    notes: tuple[Finding, ...] = ()
    warnings: tuple[Finding, ...] = ()  # for a ship; they say nothing against the patch, so they never kill


NOT_RUN = GateResult(ran=False)


def broken(code: str, detail: str) -> GateResult:
    return GateResult((Finding(code, detail),))
