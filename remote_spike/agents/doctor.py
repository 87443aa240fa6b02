"""Is a host ready for an agent? Each check that does not hold says what to do about it."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from remote_spike.agents import installing, survey
from remote_spike.agents.survey import Survey
from remote_spike.formats.playbook import Playbook
from remote_spike.job.job import Job
from remote_spike.job.outcome import Outcome
from remote_spike.job.setup_env import with_setup_env
from remote_spike.job.stage import Stage, Step, Tree
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import MB
from remote_spike.model.run import Rules
from remote_spike.model.seal import Seal
from remote_spike.places.opening import NO_SEAL, open_session
from remote_spike.places.reach import Reach
from remote_spike.portable.text import last_lines, one_line, plain_output, size
from remote_spike.sandbox import choice
from remote_spike.sandbox.base import Sandbox
from remote_spike.store.home import Home

_INSTALL_SECONDS = 1800
_LEAST_DISK, _AMPLE_DISK, _AMPLE_MEMORY = 50 * MB, 500 * MB, 256 * MB
_ANY_AGENT = Playbook("")


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "warning", "problem"]
    detail: str
    remedy: str = ""


def problem(name: str, error: SpikeError) -> Check:
    return Check(name, "problem", error.detail, error.remedy)


def examine(
    job: Job,
    books: Sequence[Playbook],
    tree: Tree,
    probes: Sequence[Step],
    read_probes: Callable[[Outcome], Iterable[Check]],
    *,
    named: bool,
    install: bool,
    setup_env: Sequence[str] = (),
) -> list[Check]:
    """`named` says that the one playbook is required. Raises if the host cannot be reached."""
    steps = [Step("install", installing.script(books[0]), paths=survey.TOOLS)] if install else []
    stage = Stage("doctor", [*steps, survey.step(books, first=False), *probes], seconds=_INSTALL_SECONDS)
    try:
        outcome = job.run(with_setup_env(stage, setup_env, own_account=job.is_local), tree)
    finally:
        if job.connection.hello:
            job.discard()
    if outcome.how == "timeout" and survey.STEP not in outcome.steps:
        return [_installation(outcome, books[0])]
    found = Survey(outcome, job.connection.hello)
    usable = found.usable(books)
    chosen = books[0] if named else next(iter(usable), _ANY_AGENT)
    return [
        Check("python", "ok", one_line(str(job.connection.hello.get("python")))[:20]),
        *_room(found, chosen),
        _account(found, chosen),
        _containment(found),
        *read_probes(outcome),
        *(_after_install(outcome, found, chosen) if install else _agents(found, books, named, bool(usable))),
        *([_credentials(found, chosen)] if chosen in usable else []),
    ]


def replay_place(home: Home, seal: Seal | None, origin: Path, rules: Rules, reach: Reach) -> list[Check]:
    """Where the tests are replayed. A fresh environment is built, so that a run starts warm."""
    if not rules.is_fresh:
        return [_sandbox(choice.choose_sandbox("auto"), "at home")]
    try:
        with open_session(home, seal or NO_SEAL, origin, rules, reach=reach, is_own=True) as session:
            place, box = session.place, session.place.sandbox
    except SpikeError as error:
        return [problem("replay", error)]
    works = "set-up works" if seal and seal.spike.setup_cmd else "tests can run"
    notes = (f" {note.detail}" for note in place.notes if note != box.caveat)
    return [Check("replay", "ok", f"{works} {place.where}.{''.join(notes)}"), _sandbox(box, place.where)]


def _sandbox(box: Sandbox, where: str) -> Check:
    if box.why_none:
        detail = f"Patches would be replayed {where} with no sandbox: {box.why_none}."
        return Check("sandbox", "warning", detail, choice.remedy())
    held = ["your keys and our state cannot be read", "writes stay in the copy"]
    held += ["there is no outside network"] * box.no_outside_network
    detail = f"{box.name}, {where}: {', '.join(held)}. {box.caveat.detail if box.caveat else ''}".strip()
    if box.why_no_better:
        return Check("sandbox", "warning", f"{detail} It is used since {box.why_no_better}.", choice.remedy())
    return Check("sandbox", "ok", detail)


def _room(found: Survey, book: Playbook) -> Iterator[Check]:
    disk, memory = (found.facts.get(name) for name in ("disk", "memory"))
    if isinstance(disk, int) and 0 <= disk < 2**80:
        wanted = _AMPLE_DISK + (0 if found.has(book) else book.disk_mb * MB)
        remedy = "Free some space (`remote-spike gc TARGET`), or choose another --remote-root."
        if disk >= wanted:
            yield Check("disk", "ok", f"{size(disk)} free")
        else:
            yield Check("disk", "problem" if disk < _LEAST_DISK else "warning", f"{size(disk)} free", remedy)
    if not isinstance(memory, int) or not 0 <= memory < 2**80:
        yield Check("memory", "warning", "The host does not say.", "Allow 1 GB, and what the tests need.")
    elif memory >= (wanted := _AMPLE_MEMORY + book.memory_mb * MB):
        yield Check("memory", "ok", f"{size(memory)} available")
    else:
        remedy = f"Allow at least {size(wanted)}: add swap, or use a larger host."
        yield Check("memory", "warning", f"{size(memory)} available", remedy)


def _account(found: Survey, book: Playbook) -> Check:
    if fault := found.root_fault(book):
        return problem("root", fault)
    if found.as_root:
        return Check("root", "warning", "The agent would run as root.", "Connect as an ordinary account.")
    return Check("root", "ok", "an ordinary account")


def _containment(found: Survey) -> Check:
    if found.facts.get("killed_at_logout"):
        detail = "logind may end the work when the connection drops (KillUserProcesses=yes)."
        return Check("containment", "warning", detail, "Run `loginctl enable-linger` there.")
    if found.facts.get("subreaper"):
        return Check("containment", "ok", "processes that detach are adopted, and ended with the agent")
    detail = "A process that detaches and clears its environment could outlive the deadline."
    return Check("containment", "warning", detail, "Use a Linux host whose Python has ctypes.")


def _agents(found: Survey, books: Sequence[Playbook], named: bool, has_any: bool) -> Iterator[Check]:
    present = [book for book in books if named or found.has(book)]
    for book in present:
        if fault := found.fault(book) if named or has_any else found.obstacle(book):
            yield Check("agent", "problem" if named else "warning", fault.detail, fault.remedy)
        else:
            yield Check("agent", "ok", f"{book.name}: {found.version(book) or 'starts'}")
    if not present:
        error = survey.none_found(books)
        yield Check("agent", "warning", error.detail, error.remedy)


def _credentials(found: Survey, book: Playbook) -> Check:
    """Only a call to the model could prove them good, and that would cost money."""
    if not survey.asks_for_login(book):
        return Check("credentials", "ok", f"{book.name}: its playbook asks for none")
    if sign := found.login(book):
        return Check("credentials", "ok", f"{book.name}: the host has {sign} (not tried)")
    here = next((name for name in book.login.env if os.environ.get(name)), None)
    folder = found.installed_in(book)
    ways = [
        "To keep your key at home, run with --relay." if book.relay else "",
        f"{here} is set here." if here else "",
        book.login.hint,
        f'A shell there finds it after: export PATH={shlex.quote(folder)}:"$PATH"' if folder else "",
    ]
    detail = f"The host shows no login for {book.name}."
    return Check("credentials", "warning", detail, "\n".join(filter(None, ways)))


def _after_install(outcome: Outcome, found: Survey, book: Playbook) -> list[Check]:
    installation = _installation(outcome, book)
    [agent] = _agents(found, [book], named=True, has_any=False)
    if installation.state == agent.state == "problem":  # its own remedy is the command that has just failed
        agent = replace(agent, remedy="Get the install to work first.")
    return [installation, agent]


def _installation(outcome: Outcome, book: Playbook) -> Check:
    ran, package = outcome.steps.get("install"), book.install.npm or book.install.pypi
    if ran and not ran.exit_code:
        return Check("install", "ok", f"{package}, in the remote root's tools/")
    said = last_lines(plain_output(outcome.tail("install")), 8)
    if ran and ran.exit_code == installing.NO_NODE:
        node = f"Node.js {book.install.node or 20} or newer"
        detail = f"{package} needs npm and {node}, which the host lacks.\n{said}".strip()
        return Check("install", "problem", detail, f"Install {node} there, then try again.")
    detail = f"{package} did not install.\n{said}".strip()
    certificates = "NODE_EXTRA_CA_CERTS" if book.install.npm else "PIP_CERT"
    remedy = (
        "Check the host's network and disk. Behind a proxy or a mirror, export its settings, such as "
        f"HTTPS_PROXY or {certificates}, in the host's ~/.profile. {book.install.hint}"
    )
    return Check("install", "problem", detail, remedy.strip())
