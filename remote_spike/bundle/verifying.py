"""Check a bundle without trusting its sender: the same gates as a run's, on the reviewer's own checkout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from remote_spike.bundle import checkout, contents, signature
from remote_spike.bundle.checkout import Checkout, Mismatch
from remote_spike.bundle.contents import Bundle
from remote_spike.bundle.signature import Signature
from remote_spike.diagnosis.baseline import RED_ACCEPTED, problem
from remote_spike.formats import spike_file
from remote_spike.judge.decide import decide
from remote_spike.judge.gates import GATES, Facts
from remote_spike.judge.outcomes import red_to_green
from remote_spike.model.measured import Measured
from remote_spike.model.run import Baseline, Rules
from remote_spike.model.seal import Withheld
from remote_spike.model.spike import Spike
from remote_spike.model.verdict import Finding, Gate, PackageChange
from remote_spike.model.watch import Watcher
from remote_spike.places.opening import open_session
from remote_spike.places.reach import Reach
from remote_spike.portable.changes import patched
from remote_spike.portable.text import one_line, plural, some
from remote_spike.replay.session import Session
from remote_spike.secrets.credentials import masked_command
from remote_spike.store.home import Home
from remote_spike.tree.line_endings import to_lf
from remote_spike.tree.reading import whole
from remote_spike.trial import preparing
from remote_spike.trial.collecting import sift
from remote_spike.trial.evaluate import Reading, caveats, evaluate, read_changes, turned_green
from remote_spike.trial.expectations import ACCEPTED
from remote_spike.witnesses.discover import Witnesses

ACCEPTANCE = "acceptance"  # under `on_trust`, beside the gates


@dataclass(frozen=True, kw_only=True)
class Verification:
    """`run`, `seal` and `verdict` are what the bundle says. The rest was found here."""

    format: int = 1
    verified: bool = False
    run: str | None = None
    seal: str | None = None
    verdict: str | None = None
    claim: str | None = None
    falsify_cmd: str | None = None
    signature: Signature
    checkout: str | None = None
    reasons: tuple[Finding, ...] = ()
    warnings: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()
    gates: tuple[Gate, ...] = ()
    on_trust: tuple[Gate, ...] = ()  # gates that the bundle says held, and that cannot be checked here
    changed: tuple[str, ...] = ()
    updated: tuple[str, ...] = ()  # the expectations in the patch, each of which a test needed here
    red_to_green: tuple[str, ...] = ()
    measured: Measured | None = None
    sandbox: str | None = None
    replayed_on: str | None = None
    packages: tuple[PackageChange, ...] = ()


@dataclass(frozen=True)
class Request:
    file: Path
    directory: Path
    allowed_signers: Path | None = None
    rules: Rules = field(default_factory=Rules)
    send_secrets: Sequence[str] = ()
    reach: Reach = field(default_factory=Reach)


def verify(home: Home, request: Request, watcher: Watcher) -> Verification:
    """Raises SpikeError if the check cannot be made. A bundle that fails it is a result."""
    signers = signature.read_signers(request.allowed_signers) if request.allowed_signers else None
    members = contents.read(request.file, home.limits)
    mark = whole(members[contents.SIGNATURE]) if contents.SIGNATURE in members else None
    signed = signature.check(whole(members[contents.STATEMENT]), mark, signers)
    result = Verification(signature=signed)
    try:
        _check_signature(signed, required=signers is not None)
        _refuse(
            "digest_mismatch", [f"{n} was changed after it was bundled." for n in contents.altered(members)]
        )
        found = checkout.without_itself(contents.parse(members, home.limits), request.file, request.directory)
        said = found.verdict
        result = replace(result, run=said.run, seal=said.seal, verdict=said.verdict)
        _refuse("inconsistent", contents.contradictions(members, found))
        if said.verdict != "ship":
            why = f"The bundle records a {said.verdict}: {some(sorted(said.codes))}."
            _refuse("not_a_ship", [why if said.verdict else "The bundle records no verdict."])
        spike = _rules(found, request.directory, home.limits.spike_file_bytes)
        result = replace(result, claim=spike.claim, falsify_cmd=said.falsify_cmd)
        with home.scratch() as scratch:
            return _Replayer(home, scratch, request, found, watcher).reproduce(spike, result)
    except Mismatch as mismatch:
        return replace(result, reasons=mismatch.reasons)


def _refuse(code: str, details: Sequence[str]) -> None:
    if details:
        raise Mismatch(*(Finding(code, one_line(detail)) for detail in details))


def _check_signature(signed: Signature, *, required: bool) -> None:
    if signed.state == "broken":
        _refuse(
            "bad_signature", [f"The signature does not fit {contents.STATEMENT}: one of them was changed."]
        )
    if signed.state == "stranger":
        _refuse("wrong_signer", [f"The signer's key, {signed.key}, is not among the allowed signers."])
    if signed.state == "unsigned" and required:
        _refuse("unsigned", ["The bundle is not signed, and --allowed-signers asks for a signature."])


def _rules(found: Bundle, directory: Path, limit: int) -> Spike:
    """The rules come from the checkout's own spike file, which must be the one that was bundled."""
    name = found.manifest.spike_file
    if not (directory / name).is_file():
        detail = f"{name} is missing. Is {directory} the spike directory?"
        raise Mismatch(Finding("tree_differs", one_line(detail), name))
    own, said = spike_file.load(directory, limit, name), found.verdict
    if own.name != name or to_lf(found.spike_file) not in (
        to_lf(own.content),
        to_lf(contents.masked_spike_file(own.content, own.spike)),
    ):
        raise Mismatch(
            Finding("tree_differs", one_line(f"{own.name} is not the bundle's spike file"), own.name)
        )
    pairs = {
        "claim": (said.claim, own.spike.claim),
        "falsifier": (masked_command(said.falsify_cmd), masked_command(own.spike.falsify_cmd)),
        "budget": (said.budget_seconds, own.spike.max_seconds),
    }
    unlike = [key for key, (stated, written) in pairs.items() if stated != written]
    _refuse("inconsistent", [f"{contents.VERDICT} and {name} disagree on the {key}." for key in unlike])
    return own.spike


class _Replayer:
    """Works in a state directory of its own, so that nothing of a stranger's bundle outlives the check."""

    def __init__(self, home: Home, scratch: Path, request: Request, found: Bundle, watcher: Watcher) -> None:
        self._state = home.root
        self._home = Home(scratch / "state", home.limits)
        self._request = request
        self._bundle = found
        self._watcher = watcher
        was_accepted = any(note.code == RED_ACCEPTED.code for note in found.verdict.notes)
        self._rules = replace(request.rules, lend=(), accept_red=request.rules.accept_red or was_accepted)

    def reproduce(self, spike: Spike, result: Verification) -> Verification:
        request, said = self._request, self._bundle.verdict
        self._watcher.begin("checkout")
        ours = [self._state, request.file]
        tree = checkout.match(self._home, self._bundle, request.directory, spike, request.send_secrets, ours)
        self._watcher.end("checkout", f"the {tree.state} tree, {plural(len(tree.seal.files), 'sealed file')}")
        facts, reading = self._read(tree)
        # The held-out tests are the sender's, and the state directory is ours.
        seal = replace(
            tree.seal,
            spike=replace(tree.seal.spike, holdout_cmd=None),
            withheld=(*tree.seal.withheld, Withheld(str(self._state), "excluded")),
        )
        with open_session(self._home, seal, request.directory, self._rules, reach=request.reach) as session:
            facts = evaluate(facts, reading, session, lambda: self._baseline(session), self._watcher)
            green, notes = turned_green(facts), list(self._notes(tree))
            if facts.baseline:
                notes += caveats(facts.baseline, facts, reading, session)
                if tree.extra and decide(said, facts).verdict == "ship":
                    facts = replace(
                        facts, reasons=_with_extra_files(tree, session, facts.baseline, request.reach)
                    )
        if green and (unseen := sorted(set(said.red_to_green) - set(green))):
            notes.append(_note("other_tests", "Said to have gone green, and not seen to here", unseen))
        decided = decide(replace(said, notes=tuple(notes)), facts)
        on_trust = [rule.name for rule in GATES if rule.on_trust]
        trusted = [gate for gate in said.gates if gate.name in on_trust and gate.state == "held"]
        updated = tuple(facts.replayed.updates) if facts.replayed else ()
        if accepted := [path for path in updated if path in facts.accepted]:
            trusted.append(Gate(ACCEPTANCE, "held", one_line(f"the user accepted {some(accepted, 20)}")))
        return replace(
            result,
            verified=decided.verdict == "ship",
            checkout=tree.state,
            changed=said.changed,
            reasons=decided.reasons,
            warnings=decided.warnings,
            notes=decided.notes,
            gates=tuple(gate for gate in decided.gates if gate.name not in (*on_trust, "strict")),
            on_trust=tuple(trusted),
            updated=updated,
            red_to_green=green,
            measured=decided.measured,
            sandbox=session.place.sandbox.name if facts.baseline else None,
            replayed_on=session.place.name if facts.baseline else None,
            packages=decided.packages,
        )

    def _read(self, tree: Checkout) -> tuple[Facts, Reading]:
        """What a run sets aside is never in its patch, so here nothing is excused."""
        sifted = sift(tree.changes, tree.seal, self._home.limits, {}, ())
        reading = read_changes(sifted.changes, tree.seal, self._home.read, tidy=False)
        judged = {change.path for change in (*reading.sorted.patch, *reading.sorted.rejected)}
        smuggled = [
            Finding("bad_evidence", one_line(f"{each.path} is never part of a patch: {each.why}"), each.path)
            for each in sifted.set_aside
        ]
        smuggled += [
            Finding("witness_changed", one_line(c.path), c.path)
            for c in sifted.changes
            if c.path not in judged
        ]
        strict = any(gate.name == "strict" and gate.state == "held" for gate in self._bundle.verdict.gates)
        said, reasons = self._bundle.verdict, (*sifted.problems, *smuggled)
        accepted = said.updated if any(note.code == ACCEPTED for note in said.notes) else ()
        return Facts(reasons, collected=True, changes_read=True, strict=strict, accepted=accepted), reading

    def _baseline(self, session: Session) -> Baseline:
        watcher, seal = self._watcher, session.seal
        if session.place.is_fresh and (command := seal.spike.setup_cmd):
            watcher.say(
                f"About to run {session.place.where}, with the network: {one_line(masked_command(command))}"
            )
        box = session.place.sandbox
        where = f"with NO sandbox ({box.why_none})" if box.why_none else f"in the {box.name} sandbox"
        for command in (*seal.spike.test_env, *seal.spike.support_commands, *seal.spike.test_commands):
            watcher.say(f"About to run {where}: {one_line(masked_command(command))}")
        watcher.begin("baseline")
        baseline = session.baseline()
        if unfair := problem(session, baseline):
            if unfair.code == "baseline_green":
                _refuse(unfair.code, ["The falsifier already passes without the patch."])
            raise unfair
        baseline = session.repeated(baseline)
        for command in session.suite.commands(baseline.falsifier):
            watcher.say(f"About to run {where}: {one_line(masked_command(command))}")
        watcher.end("baseline", one_line(preparing.describe_red(baseline.falsifier)))
        return baseline

    def _notes(self, tree: Checkout) -> tuple[Finding, ...]:
        witnesses = Witnesses(tree.seal, self._home.read)
        extra = sorted(entry.path for entry in tree.extra)
        deciding = {path for path in extra if witnesses.role(path)}
        absent = [path for path in self._bundle.manifest.sent_secrets if path not in tree.seal.by_path]
        lists = (
            ("extra_witnesses", "Tests or their settings outside the seal", sorted(deciding)),
            ("extra_files", "Outside the seal", [path for path in extra if path not in deciding]),
            ("secret_left_out", "Sent to the agent, and not replayed without --send-secret", absent),
        )
        return tuple(_note(*each) for each in lists if each[2])


def _with_extra_files(
    tree: Checkout, session: Session, baseline: Baseline, reach: Reach
) -> tuple[Finding, ...]:
    """Why the falsifier fails with the files that the seal lacks: the sender may have left out a red test."""
    whole = replace(session.seal, files=(*patched(tree.seal.files, tree.changes), *tree.extra))
    with open_session(session.home, whole, session.origin, session.rules, reach=reach) as wider:
        after = wider.falsify("replay", whole.files)
    names = some(sorted(entry.path for entry in tree.extra))
    return tuple(
        replace(reason, detail=one_line(f"With your files that the seal lacks ({names}): {reason.detail}"))
        for reason in red_to_green(baseline.falsifier, (after,), fooled_host=False).reasons
    )


def _note(code: str, what: str, names: Sequence[str]) -> Finding:
    return Finding(code, one_line(f"{what}: {some(names, 20)}"))
