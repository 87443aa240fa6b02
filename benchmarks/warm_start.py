"""A project with five common dependencies, whose second run should cost far less than installing them."""

import subprocess
import sys
from pathlib import Path

from tests.support.cli import COMMAND, commit_all, write_files

PACKAGES = ("requests", "click", "jinja2", "pydantic", "pytest")
AGENT = "sed -i s/lower/upper/ shout.py"
PLAIN = "python3 -m venv plain && plain/bin/pip install -q " + " ".join(PACKAGES)
UNCACHED = f"{PLAIN} --no-cache-dir"
_FILES = {
    ".gitignore": ".venv/\n",
    "requirements.txt": "".join(f"{name}\n" for name in PACKAGES),
    "shout.py": "import click, jinja2, pydantic, requests\n\n\ndef shout(text):\n    return text.lower()\n",
    "test_shout.py": 'from shout import shout\n\n\ndef test_shout():\n    assert shout("a") == "A"\n',
}


def make(directory: Path) -> Path:
    """With the environment that its developer would have, and the spike file as `init` writes it."""
    commit_all(write_files(directory, _FILES))
    for command in (
        [sys.executable, "-m", "venv", ".venv"],
        [".venv/bin/pip", "install", "-q", *PACKAGES],
        [COMMAND, "init", "--claim", "Shouts are capitals.", "--falsify", "python -m pytest test_shout.py"],
    ):
        subprocess.run(command, cwd=directory, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    return directory
