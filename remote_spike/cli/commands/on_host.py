"""`list --on` and `cancel --on`: a host's runs, whose home may be gone."""

from __future__ import annotations

from remote_spike.cli.flags import options
from remote_spike.cli.ui import output
from remote_spike.cli.ui.display import Display
from remote_spike.model.route import Route
from remote_spike.portable.text import duration, one_line
from remote_spike.upkeep.on_host import Held, HostJobs


def jobs_on(route: Route) -> HostJobs:
    screen = Display(stderr=True)
    return HostJobs(options.open_home(), route, screen.ask, screen)


def list_held(route: Route, as_json: bool) -> None:
    held = jobs_on(route).listing()
    if as_json:
        output.emit(held)
        return
    if not held:
        output.line(f"{route.target} holds no runs.")
        return
    output.line((f"{'RUN':<11} {'AGE':<10} {'STATE':<10} {'HOME':<8} CLAIM OR WORKSPACE", "dim"))
    for each in held:
        home = "this" if each.ours else "another"
        what = one_line(each.claim or each.workspace)
        state = f"{each.state} {each.place or ''}"
        output.hanging([f"{each.run:<11} {duration(each.age):<10} {state:<10} {home:<8} "], what)
    output.line((f"To stop and free one: remote-spike cancel RUN --on {route.target}", "dim"))


def say_freed(held: Held, route: Route, as_json: bool) -> None:
    if as_json:
        output.emit({"run": held.run, "target": route.target, "state": held.state, "freed": True})
    else:
        stopped = "Stopped and freed " if held.state in ("running", "preparing") else "Freed "
        output.line((stopped, "bold green"), f"run {held.run} on {route.target}.")
