"""What a Python project may want of a host, beyond its packages."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from remote_spike.ecosystems.conda import Wish, git_for, has_version
from remote_spike.ecosystems.installs import text_of
from remote_spike.model.debug import swallow

_MAKES_ENVIRONMENT = re.compile(r"(?<![\w/.-])python(3\.\d+|3?) -m venv\b(?!.*--system-site-packages)")
# Debian and Ubuntu keep Python's headers in a package of their own.
_COMPILES = re.compile(r"\bbuild_ext\b|\bsysconfig\b")
_HAS_HEADERS = "import sysconfig; open(sysconfig.get_path('include') + '/Python.h')"


def wishes(origin: Path | None, commands: str) -> Iterator[Wish]:
    """Another Python is wanted only to make an environment: then the host's own packages do not matter."""
    yield git_for("setuptools.scm|hatch-vcs|versioneer|versioningit|dynamic.versioning|source = .scm")
    if not (match := _MAKES_ENVIRONMENT.search(commands)):
        return
    if version := match[1] if "." in match[1] else origin and _version_at_home(origin):
        met = has_version(f"python{match[1] or 3} -V", version)
        headers = f" && python{match[1] or 3} -c {shlex.quote(_HAS_HEADERS)}"
        yield Wish(f"python={version}", met + headers * bool(_COMPILES.search(commands)))


def _version_at_home(origin: Path) -> str | None:
    """That of the Python which the tests get."""
    for folder in (".venv", "venv", os.environ.get("VIRTUAL_ENV", "")):
        if match := re.search(
            r"(?m)^version(?:_info)? *= *(3\.\d+)", text_of(origin / folder / "pyvenv.cfg")
        ):
            return match[1]
    with swallow(OSError, subprocess.SubprocessError):
        said = subprocess.run(
            ["python3", "-V"], cwd=origin, capture_output=True, text=True, timeout=10
        ).stdout
        return match[0] if (match := re.search(r"3\.\d+", said)) else None
    return None
