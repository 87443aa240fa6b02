"""Give a draft its spike file, and see at home that its test is red for a reason that a fix could mend."""

from __future__ import annotations

from dataclasses import dataclass, replace

from remote_spike.agents.jobs import AgentJobs
from remote_spike.agents.replies import Failure
from remote_spike.diagnosis.baseline import problem
from remote_spike.draft.asking import Draft, without_held_out
from remote_spike.ecosystems import setup
from remote_spike.init import proposing, sharing
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Baseline, Rules
from remote_spike.model.seal import Seal
from remote_spike.portable.changes import Entry, patched
from remote_spike.portable.results.result import CommandResult
from remote_spike.store.intake import take_in
from remote_spike.tree.choose import choose


@dataclass(frozen=True)
class Checked:
    draft: Draft
    files: dict[str, str]  # the spike file, and the defaults if they are new
    notes: list[str]
    red: CommandResult


@dataclass(frozen=True)
class Checker:
    """`seal` is the project as the agent got it, and `name` the spike file that is to be written."""

    jobs: AgentJobs
    seal: Seal
    name: str
    rules: Rules

    def check(self, draft: Draft) -> Checked:
        """Raises Failure unless it is red. Held-out tests that cannot run are left out."""
        if not draft.tests:
            raise Failure("the agent wrote no test that could be taken")
        written, notes, seal = self._sealed(draft)
        with self.jobs.session(seal, self.rules) as session:
            baseline = session.baseline(no_tcp=True)
            if unfair := problem(session, Baseline(baseline.falsifier)):
                raise Failure(unfair.detail)
            old = {change.path: change.before for change in draft.tests}
            without = session.falsify(
                "without", filter(None, (old.get(e.path, e) for e in seal.files)), no_tcp=True
            )
            if not _is_its_doing(baseline.falsifier, without, old.keys() & session.witnesses.commands.named):
                raise Failure("the command fails without the drafted test too", baseline.falsifier.output)
        if unfair := problem(session, baseline):
            return self.check(without_held_out(draft, unfair.detail.partition("\n")[0]))
        return Checked(draft, written, notes, baseline.falsifier)

    def _sealed(self, draft: Draft) -> tuple[dict[str, str], list[str], Seal]:
        """As `init` would write it, and as a run would then seal it."""
        home, directory, given = self.jobs.home, self.jobs.origin, self.jobs.terms.setup_cmd
        changes = (*draft.tests, *draft.held_out)
        drafted = {change.path: home.read(change.after) for change in changes if change.after}
        proposal = proposing.propose(directory, replace(draft.spike, holdout_paths=()), drafted)
        try:
            setup_cmd = setup.script(proposal.setup) if given is None else given
            wanted = proposing.completed(replace(draft.spike, setup_cmd=setup_cmd), proposal)
            typed = ["setup_cmd"] * (given is not None)
            divided = sharing.divide(directory, self.name, wanted, None, typed)
        except SpikeError as error:
            raise Failure(error.detail) from error
        spike = divided.spike
        rules = replace(spike, holdout_paths=())
        chosen = choose(directory, rules, skip=[home.root], limits=home.limits).files
        known = {*self.seal.by_path, *(each.path for each in self.seal.withheld)}
        entries = [
            entry for entry in self.seal.files if entry.path in chosen or entry.path in self.seal.sent_secrets
        ]
        entries += take_in(home, directory, {path: chosen[path] for path in chosen.keys() - known})
        entries += [Entry(n, "file", *home.content.add([text.encode()])) for n, text in divided.files.items()]
        files = tuple(sorted(patched(entries, draft.tests)))
        held_out = tuple(patched((), draft.held_out))
        seal = replace(self.seal, spike=spike, spike_file=self.name, files=files, holdout=held_out)
        return divided.files, [*proposal.notes, *divided.notes], seal


def _is_its_doing(red: CommandResult, without: CommandResult, named: set[str]) -> bool:
    """With only an exit code to go by, a command that names the test fails without it as well."""
    if red.red:
        return not set(red.red) <= set(without.red)
    return without.green or bool(named)
