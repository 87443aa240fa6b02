"""What of a run may be shown to others. Reports and bundles end up in pull requests, which agents read."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from remote_spike.formats.decoding import decode
from remote_spike.model.attempts import DISAGREE
from remote_spike.model.debug import swallow
from remote_spike.model.errors import NotCollected, SealDamaged, SpikeError
from remote_spike.model.verdict import Verdict
from remote_spike.portable.changes import Entry
from remote_spike.portable.text import some
from remote_spike.secrets import credentials, leaks
from remote_spike.secrets.credentials import MASK
from remote_spike.store import documents
from remote_spike.store.patches import sealed_content
from remote_spike.store.run import Run
from remote_spike.tree.diffing import split

_TELLING_START = 16
_COMMANDS = ("agent", "command", "falsify_cmd")
# What others wrote, as opposed to ids, digests and codes, which a short secret could match by chance.
_FREE_TEXT = (
    *_COMMANDS,
    "claim",
    "hints",
    "model",
    "agent_said",
    "source",
    "assertion",
    "subject",
    "result",
    "detail",
    "path",
    "changed",
    "updated",
    "rejected",
    "set_aside",
    "baseline_red",
    "red_to_green",
)


class Disclosure:
    """`released` are the files whose secrets the user has let out."""

    def __init__(self, run: Run, released: Sequence[str] = ()) -> None:
        self._run = run
        self._released = set(map(posixpath.normpath, released))

    def verdict(self) -> Verdict:
        """The verdict, without any secret that was sent, typed into a command or added by the patch."""
        run = self._run
        if not run.decided:
            how = f"attach {run.id}" if run.record.plan else f"judge {run.id} --tree ."
            raise NotCollected(
                "no_verdict", f"Run {run.id} has no verdict yet.", f"First: remote-spike {how}"
            )
        return self.so_far()

    def so_far(self) -> Verdict:
        """As `verdict`, for a run that may have none yet."""
        document = json.loads(documents.to_json(self._run.verdict()), object_hook=self._masked_fields)
        if not self.knows_secrets:  # these quote lines of the patch and of the tests' output
            others = (reason for attempt in document["attempts"] for reason in attempt["reasons"])
            for finding in (*document["warnings"], *document["reasons"], *document["notes"], *others):
                finding["detail"] = finding["detail"] if finding["code"] == "seal_damaged" else MASK
            document["hints"] = [MASK for _ in document["hints"]]  # and these may quote what was sent
        if self.logs_stay and document["agent_said"]:  # it is a piece of a log
            document["agent_said"] = MASK
        if self.logs_stay and document["counterexample"]:  # a test can quote a secret in as many ways
            document["counterexample"] |= {"source": MASK, "assertion": MASK}
        if self.logs_stay:  # and so can a call, or what it gives
            document["disagreements"] = []
            for warning in document["warnings"]:
                warning["detail"] = MASK if warning["code"] == DISAGREE else warning["detail"]
        return documents.validate(Verdict, document)

    def check_patch(self, where: str, also: bytes = b"") -> None:
        """Refuse to let the patch out, since it cannot be masked and still be the one that was judged."""
        run = self._run
        if not self.knows_secrets:
            raise SealDamaged(f"Home can no longer tell whether the patch of run {run.id} holds a secret.")
        if paths := [leak.path for leak in self._leaks(run.judged_patch()) + self._leaks(also)]:
            raise SpikeError(
                "secret_in_patch",
                f"The patch has a secret in {some(paths)}, and {where} must hold none.",
                f"Read it with `remote-spike diff {run.id}`. To share it, add --send-secret {paths[0]}",
            )

    def check_spike_file(self, content: bytes) -> None:
        """Refuse a key outside its commands. `verify` compares the file, so it cannot be masked there."""
        name = self._run.seal.spike_file
        if name not in self._released and any(credentials.in_prose(decode(content) or "")):
            raise SpikeError(
                "secret_in_patch",
                f"{name} has a key, a token or a password in its text, and a bundle must hold none.",
                f"Take it out and start a new run. To share it, add --send-secret {name}",
            )

    def logs(self) -> list[Path]:
        paths = [] if self.logs_stay else self._run.logs.glob("*.log")
        return sorted(path for path in paths if "holdout" not in path.name)

    @property
    def logs_stay(self) -> bool:
        """A program can print a file's secrets in more ways than can be masked."""
        return not self.knows_secrets or bool(self.secret_files or self._all_leaks)

    def masked(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
            if value[:_TELLING_START] in text:  # a line that was cut short, as a warning cuts it
                text = re.sub(re.escape(value[:_TELLING_START]) + r"\S*", MASK, text)
        return text

    @property
    def knows_secrets(self) -> bool:
        """False if home no longer has the seal, or the secrets that it sent."""
        return self._sent is not None

    @property
    def secret_files(self) -> list[str]:
        sent = self._sent.values.keys() - self._released if self._sent else ()
        return [*sent, *(leak.path for leak in self._all_leaks if leak.whole)]

    @cached_property
    def _sent(self) -> leaks.Sent | None:
        with swallow(SealDamaged):
            return leaks.Sent(self._run.seal, self._read)
        return None

    def _read(self, entry: Entry) -> bytes:
        return sealed_content(self._run, entry)

    def _leaks(self, patch: bytes | Path) -> list[leaks.Leak]:
        diffs = split(patch)
        found = leaks.in_diffs(diffs, self._sent) if self._sent else []
        # A bulk file is stored as binary, so its text was searched only when it was judged.
        warned = {each.path for each in self._run.verdict().warnings if each.code == "secret_in_patch"}
        hidden = warned.intersection(each.path for each in diffs) - {leak.path for leak in found}
        found += [leaks.Leak(path, 1, (), whole=True) for path in sorted(filter(None, hidden))]
        return [leak for leak in found if leak.path not in self._released]

    @cached_property
    def _all_leaks(self) -> list[leaks.Leak]:
        """In any attempt, since the verdict quotes them all."""
        names, runs = ("patch", "rejected", "set-aside", "late"), (self._run, *self._run.attempts)
        files = filter(None, (run.diff_file(name) for run in runs for name in names))
        return [leak for file in files for leak in self._leaks(file)]

    @cached_property
    def _values(self) -> list[str]:
        """Longest first."""
        record, sent = self._run.record, self._sent.values if self._sent else {}
        agents = (record.plan.agent, *record.plan.other_agents) if record.plan else ()
        commands = [record.falsify_cmd, *(agent.command for agent in agents)]
        commands += self._run.seal.spike.commands if self._sent else ()
        found = {value for command in commands if command for value in credentials.in_command(command)}
        found.update(value.rstrip(".") for value in credentials.in_prose(record.claim))
        for text in (record.prose, *record.follow_up.hints):
            found.update(credentials.in_command(text), credentials.in_settings(text, personal=False))
            found.update(credentials.key_material(text))
        found.update(value for path in sent.keys() - self._released for value in sent[path])
        found.update(value for leak in self._all_leaks for value in leak.values)
        return sorted(found, key=len, reverse=True)

    def _masked_fields(self, fields: dict[str, object]) -> dict[str, object]:
        for name in fields.keys() & _FREE_TEXT:
            if isinstance(value := fields[name], str):
                fields[name] = self.masked(credentials.masked_command(value) if name in _COMMANDS else value)
            elif isinstance(value, list):
                fields[name] = [self.masked(item) for item in value]
        return fields
