"""The step that installs `spike-fresh` in a job: home's own sandbox code, sent as it is."""

from __future__ import annotations

import base64
import functools
import io
import zipfile
from pathlib import Path

from remote_spike.ecosystems.registry import NAMES
from remote_spike.job import programs
from remote_spike.job.stage import Step

STEP = "interpreter"
_PACKAGE = Path(__file__).parent.parent
_PARTS = "fresh replay sandbox store tree secrets probe ecosystems model host portable".split()
_ARCHIVE = "fresh.zip"


def step(seconds: float, *, is_local: bool) -> tuple[Step, dict[str, str]]:
    """With the files that it needs."""
    installed = str(_PACKAGE.parent) if is_local else None
    plan = {"installed": installed, "archive": _ARCHIVE, "disposable": "|".join(NAMES.caches)}
    command = programs.command("setup.interpreter", plan)
    return Step(STEP, command, seconds=seconds, required=True), {} if is_local else {_ARCHIVE: _archive()}


@functools.cache
def _archive() -> str:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in (_PACKAGE / "__init__.py", *(p for part in _PARTS for p in (_PACKAGE / part).rglob("*"))):
            if path.is_file() and path.suffix != ".pyc":
                archive.write(path, path.relative_to(_PACKAGE.parent))
    return base64.b64encode(content.getvalue()).decode()
