"""An agent's own conversation, from one start to the next. In between, its files are in the job's folder."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import shutil
from typing import Sequence

from remote_spike.portable import files


class Conversation:
    """`patterns` say where the agent stores one, with `{id}` for its id, or `{id:.8}` for its start."""

    def __init__(self, folder: str, patterns: Sequence[str]) -> None:
        self._folder = folder
        self._patterns = patterns
        self._places: list[str] = []
        self.id = ""
        self.begun = False  # the model has answered in an earlier start
        with contextlib.suppress(OSError, ValueError), open(f"{folder}/state") as state:
            self.id, self.begun, self._places = json.load(state)

    def bring_out(self) -> None:
        for number, place in enumerate(self._places):
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(place), exist_ok=True)
                shutil.move(f"{self._folder}/{number}", place)

    def put_away(self, heard_id: str, answered: bool) -> None:
        """It quotes the project, so it must go when the workspace does."""
        ids = {each for each in (self.id, heard_id) if re.fullmatch(r"\w[\w-]{7,}", each)}
        patterns = [os.path.expandvars(os.path.expanduser(each)) for each in self._patterns]
        found = (
            glob.glob(each.replace("{id}", name).replace("{id:.8}", name[:8]))
            for each in patterns
            for name in ids
        )
        self._places = sorted({place for places in found for place in places})
        self.id, self.begun = heard_id if heard_id in ids else "", answered
        with contextlib.suppress(OSError):
            files.write(f"{self._folder}/state", [json.dumps([self.id, answered, self._places]).encode()])
            for number, place in enumerate(self._places):
                shutil.move(place, f"{self._folder}/{number}")
