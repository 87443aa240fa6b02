"""check: everything that can be known about a spike without a host."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace
from pathlib import Path

from remote_spike.cli.command import REFUSED
from remote_spike.cli.flags import options
from remote_spike.cli.flags.judging import BaselineFlags
from remote_spike.cli.flags.options import Json, SpikePath
from remote_spike.cli.flags.spike import idle_exclusions, read_spike
from remote_spike.cli.ui import output
from remote_spike.cli.ui.progress import display
from remote_spike.diagnosis import control
from remote_spike.diagnosis.needs import shown_path
from remote_spike.formats.spike_file import SpikeFile
from remote_spike.measure.self_check import self_check
from remote_spike.model.errors import SpikeError
from remote_spike.model.seal import Seal
from remote_spike.places.opening import open_session
from remote_spike.places.reach import Reach
from remote_spike.portable.results.result import CommandResult
from remote_spike.portable.text import duration, last_lines, one_line, plain_output, plural, size, some
from remote_spike.replay.session import Session
from remote_spike.store import sealing
from remote_spike.store.documents import fields
from remote_spike.trial import preparing, upgrades

_MOST_LISTED = 40


def check(
    spike: SpikePath = None,
    *,
    judging: BaselineFlags,
    link: options.LinkFlags,
    send_secret: options.SendSecrets = None,
    as_json: Json = False,
) -> int:
    """Show which files would be sent, and see that the test fails. Needs no host."""
    home = options.open_home()
    (directory, source), rules = read_spike(home, spike), link.to_replay_host(judging.rules())
    with display(as_json) as screen, home.holding_content():
        seal = sealing.seal(home, directory, source, send_secret or (), screen)
        screen.begin("home baseline")
        with open_session(home, seal, directory, rules, reach=Reach(ask=screen.ask), is_own=True) as session:
            found, box = control.examine(session, screen), session.place.sandbox
            noise = None
            try:
                noise = None if found.problem else self_check(session, found.baseline, screen)
            except SpikeError as refusal:
                found = replace(found, problem=refusal)
        baseline = found.baseline
        witnesses = session.witnesses.read_only
        regression, remark = _regression(seal, session, baseline.falsifier)
        cautions = (idle_exclusions(seal), preparing.off_limits(session.witnesses), upgrades.caution(session))
        for caution in filter(None, cautions):
            screen.say(caution)
        for note in found.notes:
            screen.say(note.detail)
    unfair, result = found.problem, baseline.falsifier
    if as_json:
        is_broken = unfair and unfair.code not in ("baseline_green", "too_noisy")
        state = "broken" if is_broken else "green" if result.green else "red"
        report = {
            "spike": seal.spike,
            "from_defaults": source.inherited,
            "ignored": source.ignored,
            "files": [entry.path for entry in seal.files],
            "witnesses": witnesses,
            "withheld": [withheld.path for withheld in seal.withheld],
            "withheld_because": {withheld.path: withheld.reason for withheld in seal.withheld},
            "regression_cmd": regression,
            "baseline": {
                "state": state,
                "red": result.red,
                **{k: v for k, v in fields(result).items() if k not in ("written", "cost")},
            },
            "self_check": noise,
            "sandbox": box.name,
            "replayed_on": session.place.name,
            "lent": baseline.lent,
        }
        output.emit({**report, "error": output.error_json(unfair)} if unfair else report)
    else:
        _describe(source, seal, witnesses, "\n".join(filter(None, (regression, remark))))
        output.field("sandbox", box.name, (f"  {box.why_no_better}" if box.why_no_better else "", "dim"))
        if session.place.is_fresh:
            output.field("replay on", session.place.name)
        if baseline.lent:
            output.field("lent", _listed([shown_path(Path(path)) for path in baseline.lent]))
    if unfair:
        output.explain(unfair)
        return REFUSED
    if not as_json:
        if seal.spike.has_falsifier:
            _describe_red(result)
        if noise:
            output.field("today", (str(noise), "green"))
        output.field("next", "remote-spike run USER@HOST", f" {shlex.quote(str(spike))}" if spike else "")
    return 0


def _regression(seal: Seal, session: Session, falsifier: CommandResult) -> tuple[str | None, str]:
    """What will run before the patch and after it, and a word on why."""
    if seal.spike.regression_cmd:
        return seal.spike.regression_cmd, ""
    if not (commands := session.suite.commands(falsifier)):
        why = "" if seal.spike.default_suite else ", as regression_cmd is none"
        return None, f"nothing more than the falsifier{why}"
    is_whole = session.place.sandbox.shields_servers
    what = "the project's suite" if is_whole else "the falsifier's own files, as there is no sandbox"
    return "\n".join(commands), f"({what}, for up to {duration(seal.spike.suite_seconds)})"


def _describe(source: SpikeFile, seal: Seal, witnesses: list[str], regression: str) -> None:
    spike = seal.spike
    output.line()
    output.line((one_line(spike.claim), "bold"))
    if spike.has_falsifier:
        output.field("falsifier", spike.falsify_cmd)
    if spike.measure_cmd and spike.measure_goal:
        output.field("measure", spike.measure_cmd, (f"  (for up to {duration(spike.measure_budget)})", "dim"))
        output.field("goal", spike.measure_goal.meaning)
    output.field("budget", duration(spike.max_seconds))
    hunks = f", in at most {plural(spike.max_hunks, 'hunk')}" if spike.max_hunks else ""
    output.field("scope", (", ".join(spike.allowed_paths) or "anything but witnesses and lockfiles") + hunks)
    for label, value in (
        ("forbidden", ", ".join(spike.forbidden_paths)),
        ("witnesses", some([one_line(path) for path in witnesses], 8)),
        ("oracles", ", ".join(spike.oracle_paths)),
        ("updates", ", ".join(spike.may_update)),
        ("tools", ", ".join(spike.host_tools)),
        ("set-up", spike.setup_cmd),
        ("build", spike.build_cmd),
        ("service", spike.service_cmd),
        ("variables", one_line(" ".join(spike.test_env))),
        ("suite", regression),
        ("held out", spike.holdout_cmd),
        (
            "defaults",
            source.defaults and f"from {source.defaults.name}: {', '.join(source.inherited) or '-'}",
        ),
        ("ignored", _listed([one_line(line) for line in source.ignored])),
        ("withheld", _listed([f"{one_line(each.path)} ({each.reason})" for each in seal.withheld])),
    ):
        if value:
            output.field(label, value)
    total = f"{plural(len(seal.files), 'file')}, {size(sum(entry.size for entry in seal.files))}\n"
    output.field("leaves", total, (_listed([one_line(entry.path) for entry in seal.files]), "dim"))


def _describe_red(result: CommandResult) -> None:
    how = (
        f"{plural(len(result.red), 'test')} red"
        if result.red
        else f"red by its exit code, {result.exit_code}"
    )
    how += ", as it hangs" * result.hung
    failures = _listed([f"{one_line(test)}  {_cause(result.messages.get(test, ''))}" for test in result.red])
    output.field(
        "baseline", (f"{how}\n", "green"), (failures or last_lines(plain_output(result.output), 8), "dim")
    )


def _cause(message: str) -> str:
    """The line that names the error: runners follow it with a diff or a stack, or lead up to it with one."""
    lines = [line.strip() for line in plain_output(message).splitlines() if line.strip()]
    errors = [line for line in lines if re.match(r"(?:E +)?[\w.]*(?:Error|Exception)\b", line)]
    return (errors[-1:] or lines or [""])[0]


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _MOST_LISTED:,} more; --json lists all"] if len(lines) > _MOST_LISTED else []
    return "\n".join(lines[:_MOST_LISTED] + more)
