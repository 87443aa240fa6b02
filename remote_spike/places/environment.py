"""One tree's fresh environment: a job that its set-up has run in, and the worker that serves it."""

from __future__ import annotations

import pickle
import re
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, TypeVar

from remote_spike.fresh import terms
from remote_spike.fresh.terms import Terms
from remote_spike.host import transfer
from remote_spike.host.layout import CONFINED, UNSTORED
from remote_spike.job import setup, setup_env, zone
from remote_spike.job.job import Job
from remote_spike.job.link import Link
from remote_spike.job.outcome import Outcome
from remote_spike.job.stage import Stage
from remote_spike.model.debug import swallow
from remote_spike.model.errors import BadEvidence, HostLost, SpikeError, interruption
from remote_spike.model.limits import MB, Limits
from remote_spike.model.seal import Seal
from remote_spike.places import program
from remote_spike.places.site import Site
from remote_spike.portable.text import json_value, last_lines, one_line, plain_output, some
from remote_spike.replay.environment import inherited
from remote_spike.replay.place import TestRun
from remote_spike.sandbox.base import Sandbox
from remote_spike.sandbox.choice import KINDS
from remote_spike.store import documents

T = TypeVar("T")
_LARGEST_ANSWER = 256 * MB
_DIGEST_LENGTH = 64
_FULL = "Free some space there; `remote-spike gc TARGET` may help."
# Such a set-up failed for its confinement, which is no fault of a patch.
_WROTE_OUTSIDE = re.compile(r"(?i)read-only file system|permission denied(?! \()|operation not permitted")
_CONFINED = (
    "Set-up can write only to the workspace and to its own home directory, so have setup_cmd install there."
)
# The refusals of a worker that are passed on as they are. Nothing else that it says may become a verdict.
_REMEDIES = {
    "disk_full": _FULL,
    "port_in_use": "Stop that server, or give the spike's server another port.",
    "sandbox_unavailable": "Install bubblewrap there, or leave out --require-sandbox.",
}


class SetUpFailed(SpikeError):
    """`setup_cmd` itself did. It `lacked` secrets if it was kept from some that the user has."""

    def __init__(self, cause: SpikeError, remedy: str, lacked: bool) -> None:
        super().__init__(cause.code, cause.detail, remedy)
        self.lacked = lacked


class Environment:
    """It is built when first asked for something, and again if its host has lost it.

    Only one that `is_own`, whose tree no agent or stranger has touched, is stored for a warm start or gets
    secrets unasked. A `cold` one is made from no stored copy.
    """

    def __init__(self, site: Site, seal: Seal, *, is_own: bool, cold: bool = False) -> None:
        self._site, self._seal, self._is_own, self._cold = site, seal, is_own, cold
        rules, released = site.rules, site.reach.released
        self._names = tuple(dict.fromkeys([*(rules.setup_env if is_own else ()), *released]))
        self._terms = Terms(
            rules.sandbox,
            dict(vars(site.home.limits).items() - vars(Limits()).items()),
            str(site.home.root) if site.route.is_local else "",
            tuple(name for name in self._names if name != setup_env.LOGINS and not setup_env.unset([name])),
            logins=is_own or bool(released),
            project=str(site.origin.resolve()) if site.route.is_local else "",
        )
        self._job: Job | None = None
        self._held = ExitStack()
        self._served: Link | None = None
        self.sandbox: Sandbox | None = None  # once the worker has said

    def ask(self, what: str, run: TestRun, kind: type[T], *, held_out: bool = False) -> T:
        """`what` is one of the worker's calls. With `held_out`, nothing of the run stays there."""
        head = {"op": "call", "what": what, "held_out": held_out}
        for is_last in (False, True):
            try:
                job = self._job or self._build()
                value = job.connection.attempt(lambda link: self._call(link, head, run))
                break
            except HostLost:
                self.close()
                if is_last:
                    raise
        return _checked(kind, value)

    def close(self) -> None:
        job, self._job = self._job, None
        with self._held:
            if job:
                job.discard()

    def _build(self) -> Job:
        site, seal = self._site, self._seal
        job = self._job = site.new_job()
        try:
            self._held.enter_context(site.home.holding_job(job.id))
            outcome = job.run(self._stage(), setup.tree(site.origin.name or "spike", seal), site)
            self._log("home-setup.log", outcome.tail("setup").encode())
            self._check(outcome)
        except BaseException:
            self.close()
            raise
        return job

    def _stage(self) -> Stage:
        site, seal = self._site, self._seal
        first, files = program.step(seal.spike.phase_limit, is_local=site.route.is_local)
        confined = {CONFINED: "1", UNSTORED: "" if self._is_own else "1"}
        steps = [
            replace(step, env={**step.env, **confined, terms.VARIABLE: documents.to_json(self._terms)})
            for step in setup.steps(seal, site.origin, cold=self._cold)
        ]
        at_home = zone.of_home(inherited())
        stage = Stage("prepare", [first, *steps], files=files, zone=at_home, hooks=lambda *_: site)
        return setup_env.with_setup_env(stage, self._names, own_account=True)

    def _check(self, outcome: Outcome) -> None:
        where = self._site.where
        if self._site.should_stop():
            raise interruption()
        if setup.filled_disk(outcome):
            raise SpikeError("disk_full", f"The disk filled up during set-up {where}.", _FULL)
        if outcome.how in ("lost", "wiped"):
            raise HostLost(f"Set-up was cut off. {outcome.detail}".strip())
        if not (ran := outcome.steps.get(program.STEP)) or ran.exit_code:
            said = last_lines(plain_output(outcome.tail(program.STEP)))
            remedy = "Give that host Python 3.11 or newer, or a way to conda-forge, and some free space."
            raise SpikeError("setup_failed", f"The sandbox could not be installed {where}.\n{said}", remedy)
        if why := outcome.reports("setup").get(terms.UNCONFINED):
            raise SpikeError("sandbox_unavailable", one_line(why)[:2000], _REMEDIES["sandbox_unavailable"])
        try:
            setup.check(outcome, where)
        except SpikeError as error:
            if "setup" not in outcome.steps:
                raise
            remedy = self._how_to_give_secrets(outcome)
            if not remedy and _WROTE_OUTSIDE.search(error.detail):
                raise SpikeError(error.code, error.detail, _CONFINED) from error
            raise SetUpFailed(error, remedy or error.remedy, bool(remedy)) from error

    def _how_to_give_secrets(self, outcome: Outcome) -> str:
        """Empty if set-up had all that there are."""
        if unset := setup_env.unset(self._names):
            return f"It ran without {some(unset)}, which is not set here. Export it first."
        names = [name for name in self._site.rules.setup_env if name not in self._names]
        if not names and terms.WITHHELD not in outcome.reports("setup"):
            return ""
        flags = " ".join(f"--setup-env {name}" for name in names or [setup_env.LOGINS])
        flags += f" --replay-on {self._site.route.target}"
        return (
            "It installs what an agent or a stranger chose, so it ran without your logins for indexes. "
            f"Read the patch, and if its packages may have them, add {flags}."
        )

    def _call(self, link: Link, head: dict[str, Any], run: TestRun) -> Any:
        assert self._job
        self._site.connected(link)
        if link is not self._served:
            self._start_worker(link)
        stream = link.request(head, pickle.dumps(run))
        digests = self._job.reply(link, stream).body.decode("ascii", "replace")
        needed = {digests[at : at + _DIGEST_LENGTH] for at in range(0, len(digests), _DIGEST_LENGTH)}
        entries = {each.digest: each for each in (*run.tree, *self._seal.files) if each.digest in needed}
        for piece in transfer.pack((name, 0, self._site.home.pieces(e)) for name, e in entries.items()):
            link.send(stream, *piece)
        return self._answer(link, stream, f"home-{run.name}.log")

    def _start_worker(self, link: Link) -> None:
        """Nothing is sent between the request and the worker's greeting, as it would be read by neither."""
        assert self._job
        while not link.hello:
            self._job.connection.receive(link)
        link.request({"op": "become"})
        while self._job.connection.receive(link).head["op"] != "hello":
            pass
        stream = link.request({"op": "terms"}, pickle.dumps((self._bare_seal(), self._terms)))
        name, fields = _checked(tuple[str, dict[str, Any]], self._answer(link, stream, ""))
        self.sandbox, self._served = _checked(KINDS.get(name, KINDS["none"]), fields), link

    def _bare_seal(self) -> Seal:
        """Without what stays home, and without wildcards, for which the worker has no library."""
        seal, spike = self._seal, self._seal.spike
        included = spike.include_paths
        if any(mark in pattern for pattern in included for mark in "*?["):
            included = tuple(filter(seal.patterns(included).matches, seal.by_path))
        bare = replace(spike, include_paths=included)
        return Seal(
            bare, seal.spike_file, seal.files, sent_secrets=seal.sent_secrets, repository=seal.repository
        )

    def _answer(self, link: Link, stream: int, log_name: str) -> Any:
        assert self._job
        text, log = bytearray(), bytearray()
        while (frame := self._job.reply(link, stream)).head["op"] != "done":
            (log if frame.head["op"] == "log" else text).extend(frame.body)
            if len(text) + len(log) > _LARGEST_ANSWER + self._site.home.limits.log_bytes:
                raise BadEvidence("Its answer is too large.")
        self._log(log_name, log)
        reply = _checked(dict[str, Any], json_value(bytes(text)))
        if "value" in reply:
            return reply["value"]
        code, detail = str(reply.get("code")), one_line(str(reply.get("detail")))[:2000]
        raise SpikeError(code if code in _REMEDIES else "host_error", detail, _REMEDIES.get(code, ""))

    def _log(self, name: str, text: bytes | bytearray) -> None:
        if text:
            with swallow(OSError), (self._site.logs / name).open("ab") as file:
                file.write(text)


def _checked(kind: type[T], value: object) -> T:
    try:
        return documents.validate(kind, value)
    except ValueError as error:
        raise BadEvidence("Its answer is malformed.") from error
