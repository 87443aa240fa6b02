import os
import shutil
import sys
import textwrap

import pytest

from remote_spike.model.limits import Limits
from remote_spike.portable.changes import Entry
from remote_spike.portable.files import kind_of, walk
from remote_spike.replay import place
from remote_spike.replay.bench import Bench
from tests.support.sandboxes import NAMES, working


class Project:
    """A user's tree and a bench for it."""

    def __init__(self, folder, mode):
        self.origin = folder / "repository" / "my project"
        self.origin.mkdir(parents=True, exist_ok=True)
        self.state = folder / "state dir"
        self.log = folder / "log"
        self.mode = mode
        self.hidden = [self.state]
        self.limits = Limits(log_bytes=100_000)

    def write(self, files, *, root=None):
        for name, text in files.items():
            path = (root or self.origin) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text).lstrip("\n"))
            if text.startswith("#!"):
                path.chmod(0o755)

    def bench(self):
        chosen = working(self.mode)
        return Bench(
            origin=self.origin,
            scratch=self.state / "scratch",
            sandbox=chosen,
            hidden=self.hidden,
            limits=self.limits,
        )

    def run(self, command, files=None, *, needs=(), timeout=150, **options):
        """Run in the copy, after writing `files` there."""
        for program in needs:
            if not shutil.which(program):
                pytest.skip(f"{program} is not installed")
        bench = self.bench()
        self.write(files or {}, root=bench.copy)
        git_dir = options.pop("git_dir", None)
        tree = [Entry(path, kind_of(status), 0, "") for path, status in walk(str(bench.copy), bool)]
        return bench.run(place.TestRun("", command, tree, timeout, **options), self.log, git_dir)


@pytest.fixture(autouse=True)
def this_python_first(monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])


@pytest.fixture(params=NAMES)
def boxed(request, tmp_path):
    return Project(tmp_path, request.param)


@pytest.fixture
def mounted(tmp_path):
    return Project(tmp_path, "bubblewrap")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, "none")


@pytest.fixture(params=[*NAMES, "none"])
def either(request, tmp_path):
    return Project(tmp_path, request.param)
