"""diff --behaviour: the calls whose results a patch changed."""

from __future__ import annotations

from remote_spike.attempts.patches import patch_of
from remote_spike.choosing.behaviour import compare
from remote_spike.choosing.trees import Patch, Trees
from remote_spike.cli.ui import output
from remote_spike.cli.ui.display import Display
from remote_spike.fleet.rerun import check_repeatable
from remote_spike.model.errors import SpikeError
from remote_spike.places.opening import session_for
from remote_spike.places.reach import Reach
from remote_spike.portable.text import one_line, plural
from remote_spike.store.run import PREPARED, Run

_MOST_SHOWN = 20


def show_behaviour(run: Run, as_json: bool) -> None:
    check_repeatable(run)
    reach = Reach(ask=Display(stderr=True).ask)
    # Given the tree, the session keeps no logs, so looking adds nothing to the run.
    with run.home.holding_content(), session_for(run, run.seal.files, reach=reach) as session:
        if not (patch := patch_of(run)).changes:
            raise SpikeError("no_patch", f"Run {run.id} has no patch.", "Name another run.")
        found = compare(Trees(session, run.need(PREPARED).baseline), [Patch(), patch])
    if found.why_not:
        raise SpikeError("no_calls", found.extent, f"Read the patch itself: remote-spike diff {run.id}")
    changed = [(each.call, *each.results) for each in found.differences]
    if as_json:
        rows = [dict(zip(("call", "before", "after"), row, strict=True)) for row in changed]
        output.emit({"run": run.id, "calls": found.calls, "out_of_time": found.out_of_time, "changed": rows})
        return
    for call, before, after in changed[:_MOST_SHOWN]:
        output.line((one_line(call), "bold"))
        output.line((f"  before: {one_line(before)}", "red"))
        output.line((f"  after:  {one_line(after)}", "green"))
    more = f" These are the simplest {_MOST_SHOWN}; --json has all." * (len(changed) > _MOST_SHOWN)
    output.line(f"{found.extent} The patch changed {plural(len(changed), 'result')}.{more}")
