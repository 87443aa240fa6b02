"""What set-up and the tests have around them in a fresh environment: a home directory of its own."""

from __future__ import annotations

import os
from pathlib import Path

from remote_spike.ecosystems.installers import INSTALLERS
from remote_spike.ecosystems.registry import NAMES, RUNTIMES
from remote_spike.fresh.terms import Terms
from remote_spike.host.layout import STORED_AS, JobFolder
from remote_spike.host.objects import key_of
from remote_spike.host.setup import toolchains
from remote_spike.portable import files
from remote_spike.replay import borrowed, environment
from remote_spike.replay.sandboxed import Own
from remote_spike.replay.toolchains import needed as needed_by
from remote_spike.store.home import Home

STAND_IN = ".python"  # under the home: a virtual environment, for a `setup_cmd` that makes none
_AT_FIRST = "fingerprint.json"
_STORES = {store for installer in INSTALLERS for store in installer.stores}


class Surroundings:
    """The home lies in the job's scratch folder, so that a warm start brings back what set-up put there."""

    def __init__(self, job: JobFolder, terms: Terms) -> None:
        self._job, self._project = job, terms.project
        self.workspace = Path(job.workspace).resolve()
        self.home = Path(job.path("scratch", "home")).resolve()
        tools, state = toolchains.of_job(job), Path(terms.state or job.root)
        given = (job.path("scratch"), job.path("fallbacks"), *([tools.prefix] if tools else []))
        self.own = Own(
            [Path(path).resolve() for path in given], [Path(job.root), state], Home(state, terms.limits)
        )

    def variables(self) -> dict[str, str]:
        found = toolchains.with_tools(self._job, environment.inherited(), for_agent=False)
        own = {
            name: value.format(home=self.home)
            for installer in INSTALLERS
            for name, value in installer.variables.items()
        }
        path = f"{self.home}/{STAND_IN}/bin:{found['PATH']}:{self.home}/.local/bin"
        found |= {**own, "HOME": str(self.home), "PATH": path}
        return {name: value for name, value in found.items() if value}

    def test_variables(self) -> dict[str, str]:
        """Without the environment that the user has active in the project, as its packages are the old ones.

        Set-up keeps it, since its installer may be there.
        """
        found = self.variables()
        path = (entry for entry in found["PATH"].split(":") if not self._is_users_environment(Path(entry)))
        return {**found, "PATH": ":".join(path)}

    def _is_users_environment(self, programs: Path) -> bool:
        if not self._project or not programs.resolve().is_relative_to(self._project):
            return False
        return "node_modules" in programs.parts or any(programs.parent.glob("pyvenv.cfg"))

    def furnish(self) -> None:
        """Make the home, with links to the account's toolchains, which look for themselves there."""
        self.home.mkdir(exist_ok=True)
        names = {name for runtime in RUNTIMES for name in (*runtime.under_home, *runtime.version_files)}
        for name in sorted(names - _STORES):
            if (Path.home() / name).exists() and not os.path.lexists(link := self.home / name):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(Path.home() / name)

    def identity(self, fingerprint: str, *, has_setup: bool) -> str:
        """The same for each copy of a stored environment, while its `fingerprint` is as it was at first.

        So a later command, which gets a new copy, need not run the baseline again.
        """
        job, variables = self._job, self.test_variables()
        if fingerprint != job.load_or(_AT_FIRST, fingerprint):
            return fingerprint
        job.save(_AT_FIRST, fingerprint)
        needed = [
            p for p in needed_by(variables, self.workspace, {}) if not p.is_relative_to(self.home.parents[1])
        ]
        toolchain = borrowed.fingerprint(variables, self.workspace, {}, needed, Path(job.root), ())
        return key_of([job.root, job.load_or(STORED_AS, job.id) if has_setup else "", toolchain])

    def made(self) -> list[Path]:
        """What set-up has added to the workspace."""
        sent = self._job.load("index.json")
        folders = files.parents(sent)
        return [
            self.workspace / path
            for path, _ in files.walk(str(self.workspace), folders.__contains__)
            if path not in sent and path != ".git" and not any(map(NAMES.is_tool_cache, (path, f"{path}/")))
        ]
