"""What of a run may be shown to others. Reports and bundles end up in pull requests, which agents read."""

from __future__ import annotations

import contextlib
import json
import re
from functools import cached_property
from pathlib import Path

from remote_spike.model.errors import NotCollected, SealDamaged
from remote_spike.model.files import Entry
from remote_spike.model.verdict import Verdict
from remote_spike.store import documents
from remote_spike.store.run import Run
from remote_spike.trial.delivery import judged_patch

MASK = "[secret]"
_SHORTEST_SECRET, _TELLING_START = 8, 16
_SETTING = re.compile(r"""\s*(?:export\s+)?["']?[\w./:@-]+?["']?\s*(?:=|:\s|:(?=["']))\s*(.*)""")
_INLINE_KEY = re.compile(
    r"""(?i)(\w(?:key|token|secret|password)=|\b(?:key|token|secret|password)=|-(?:key|token|password)\s+"""
    r"""|bearer\s+|://[^\s/:@]+:(?=[^\s/@]+@))("[^"]*"|'[^']*'|[^\s@"']+)"""
)
# What others wrote, as opposed to ids, digests and codes, which a short secret could match by chance.
_FREE_TEXT = ("detail", "path", "agent", "changed", "rejected", "set_aside", "baseline_red", "red_to_green")


class Disclosure:
    def __init__(self, run: Run) -> None:
        self._run = run

    def verdict(self) -> Verdict:
        """The verdict, without sent secrets or a key that was typed into the agent's command."""
        run = self._run
        if not run.decided:
            how = f"attach {run.id}" if run.record.plan else f"judge {run.id} --tree ."
            raise NotCollected(
                "no_verdict", f"Run {run.id} has no verdict yet.", f"First: remote-spike {how}"
            )
        document = json.loads(documents.to_json(run.verdict()), object_hook=self._masked_fields)
        document["agent"] = document["agent"] and _INLINE_KEY.sub(rf"\1{MASK}", document["agent"])
        return documents.validate(Verdict, document)

    def patch(self) -> bytes:
        """The patch that was judged. It is not masked."""
        return judged_patch(self._run)

    def logs(self) -> list[Path]:
        """None at all where a secret was sent: a program can print one in more ways than can be masked."""
        if self.secret_files or not self.knows_secrets:
            return []
        return sorted(path for path in self._run.logs.glob("*.log") if "holdout" not in path.name)

    def masked(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
            if value[:_TELLING_START] in text:  # a line that was cut short, as a warning cuts it
                text = re.sub(re.escape(value[:_TELLING_START]) + r"\S*", MASK, text)
        return text

    def secrets_in_patch(self) -> list[str]:
        """The sent secrets that the patch changes or quotes."""
        changed, text = self._run.verdict().changed, self.patch().decode("utf-8", "replace")
        quoted = {path for value, path in self._values.items() if value in text and not self._public(value)}
        return [path for path in self.secret_files if path in changed or path in quoted]

    @cached_property
    def knows_secrets(self) -> bool:
        """False if the seal is damaged, and no longer says which were sent."""
        try:
            self._run.sealed_bytes()
        except SealDamaged:
            return False
        return True

    @cached_property
    def secret_files(self) -> tuple[str, ...]:
        return self._run.seal.sent_secrets if self.knows_secrets else ()

    @cached_property
    def _values(self) -> dict[str, str]:
        """Each value in a sent secret, longest first, and the file that it is from."""
        found = {}
        for path in self.secret_files:
            for line in self._content(self._run.seal.by_path[path]).decode("utf-8", "replace").splitlines():
                setting = _SETTING.fullmatch(line)
                quoted = re.findall(r'[:=]\s*"([^"]+)"', line)
                for value in (setting[1] if setting and setting[1].strip("=") else line, *quoted):
                    if len(value := value.strip(" \t\"',")) >= _SHORTEST_SECRET:
                        found[value] = path
        return dict(sorted(found.items(), key=lambda item: -len(item[0])))

    def _public(self, value: str) -> bool:
        """A `.env` also holds settings such as `localhost`, which the project's own files spell out."""
        others = (entry for entry in self._run.seal.files if entry.path not in self.secret_files)
        return any(value.encode() in self._content(entry) for entry in others)

    def _content(self, entry: Entry) -> bytes:
        """Once gc has freed the sealed copy, the user's own is the best that is left."""
        with contextlib.suppress(SealDamaged):
            return self._run.home.read(entry)
        with contextlib.suppress(OSError):
            return Path(self._run.record.directory, entry.path).read_bytes()
        return b""

    def _masked_fields(self, fields: dict[str, object]) -> dict[str, object]:
        for name in fields.keys() & _FREE_TEXT:
            if isinstance(value := fields[name], str):
                fields[name] = self.masked(value)
            elif isinstance(value, list):
                fields[name] = [self.masked(item) for item in value]
        return fields
