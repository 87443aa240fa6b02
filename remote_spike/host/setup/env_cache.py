"""Run the set-up, or lay out again what it made last time. This runs as a step: see `job.programs`.

What it made is stored before any agent starts, and each job gets a copy. It is used again only if the
command, the programs that it names, the names in the tree and every file that it read are as they were.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import stat
import subprocess
import time
from typing import Any, Collection, Dict, Iterable

from remote_spike.host import processes
from remote_spike.host.layout import (
    COLD,
    CONFINED,
    FRESH,
    READ_BY_SETUP,
    SCRUB,
    STORED_AS,
    UNSTORED,
    WARM,
    JobFolder,
)
from remote_spike.host.objects import Damaged, key_of
from remote_spike.host.setup import env_archive, reads, toolchains
from remote_spike.host.setup.scrub import scrub
from remote_spike.portable import files
from remote_spike.portable.names import Names

Listing = Dict[str, os.stat_result]

_FORMAT = 2
_FRESH_SECONDS = 7 * 24 * 3600  # then a version that nothing pins is looked up again
_LARGEST_BYTES = 2**30
_LARGEST_SCRIPT = 2**16
# Signs that a command has to do with more than the workspace, which alone is stored.
_BEYOND = re.compile(
    r"""(?:^|[\s"'=<>:])(?:~(?!=)|/(?!(?:dev|usr|s?bin)\b)[\w.])|\$\{?(?:HOME|TMPDIR|XDG_)"""
    r"|\s(?:-g|--global|--user|--system)(?![\w-]| --prefix)|\bsudo\b|\bgit(?:\+| (?:clone|archive|show)\b)"
)


def main(plan: dict[str, Any]) -> int:
    processes.drop_pythons_name()
    job, began = JobFolder.of_step(), time.time()
    confined, unstored, secret = (os.environ.pop(name, "") for name in (CONFINED, UNSTORED, SCRUB))
    cache = EnvCache(job, {**plan, "confined": True} if confined else plan)
    wanted = bool(confined) or not _BEYOND.search(plan["command"])
    if wanted and not os.environ.pop(COLD, None) and cache.restore():
        print("Nothing that set-up read has changed, so this is a copy of what it made last time.")
        return 0
    if wanted:
        reads.watch(cache.job)
    before = _listing(cache.job)
    # A sandbox does not show uv, and uv's cache is not scrubbed of secrets.
    script = plan["script" if confined or secret else "with_uv"]
    code = subprocess.call([*([job.path(FRESH), "set-up"] if confined else ["/bin/sh", "-c"]), script])
    if secret:
        told = json.loads(secret)
        scrub(job, told["secrets"], began, in_home=told["in_home"])
    if not code and not unstored:
        with contextlib.suppress(OSError):  # the cache only saves time
            cache.keep(before, wanted=wanted)
    return code if code >= 0 else 128 - code


class EnvCache:
    """The plan's `needs` are lists of folders: set-up is stored only if it leaves one from each list."""

    def __init__(self, job: JobFolder, plan: dict[str, Any]) -> None:
        self.job = job
        self._plan = plan
        self._index = job.load("index.json")
        self._names = Names(**plan["names"])
        # It lies among the cache's content, so the limit and gc cover it.
        self._note = job.cache.path(key_of(self._circumstances()))

    def restore(self) -> bool:
        with contextlib.ExitStack() as stack:
            try:
                note = files.read_json(self._note)
                if not self._holds(note):
                    return False
                content = stack.enter_context(open(self.job.cache.path(note["content"]), "rb"))
                for _ in self.job.cache.read(note["content"]):
                    pass
                for path in (self._note, content.name):
                    os.utime(path)
            except (OSError, ValueError, LookupError, TypeError, Damaged):
                return False
            files.write(os.path.join(os.environ["SPIKE_OUT"], WARM), [])
            reads.redate(self.job, note["dates"])  # what was made from them must be the newer
            env_archive.unpack(self.job, note, content, note["replaced"])
            self.job.save(STORED_AS, note["content"])
            self.job.save(READ_BY_SETUP, list(note["read"]))
        return True

    def keep(self, before: Listing, *, wanted: bool) -> None:
        unread = reads.unread(self.job) if wanted else set()
        after = _listing(self.job)
        replaced = [path for path in before if not files.is_same(before[path], after.get(path))]
        made = {
            path: status
            for path, status in after.items()
            if not files.is_same(status, before.get(path)) or status.st_mode != before[path].st_mode
        }
        for path, status in made.items():
            _unshare(self.job.path(path), status)
        if not wanted:
            return
        read = self._index.keys() - unread | self._copied(made, unread)
        self.job.save(READ_BY_SETUP, list(read))
        if not self._can_stand_in(made, replaced, read):
            return
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            files.remove(self.job.cache.path(os.path.basename(files.read_json(self._note)["content"])))
        links = (
            os.path.realpath(self.job.path(p)) for p, status in made.items() if stat.S_ISLNK(status.st_mode)
        )
        with_tests = any(map(self._is_test, read))
        workspace = os.path.relpath(self.job.workspace, self.job.folder)
        note = {
            **env_archive.pack(self.job, made),
            "made": time.time(),
            "replaced": replaced,
            "read": {path: self._index[path][:2] for path in read},
            "dates": reads.dates(self.job, (p for p in read if f"{workspace}/{p}" not in made)),
            "with_tests": with_tests,
            "names": self._all_names(with_tests),
            "links": _signatures(p for p in links if not p.startswith(os.path.realpath(self.job.folder))),
        }
        self.job.replace(self._note, json.dumps(note))
        self.job.save(STORED_AS, note["content"])

    def _circumstances(self) -> list[Any]:
        job, words = self.job, sorted(set(re.findall(r"[\w./+-]+", self._plan["command"])))
        found = filter(None, map(shutil.which, [*words, *self._plan["programs"]]))
        programs = _signatures(p for p in found if os.path.isabs(p) and not p.startswith(job.folder))
        variables = [os.environ.get(name) for name in words if not re.match("SPIKE_|PATH$|PWD$", name)]
        toolchain = toolchains.of_job(job)
        place = [job.workspace[len(job.folder) :], len(job.id), toolchain and toolchain.prefix]
        return [_FORMAT, self._plan, place, list(programs.values()), variables]

    def _holds(self, note: dict[str, Any]) -> bool:
        return (
            0 <= time.time() - note["made"] < _FRESH_SECONDS
            and all(self._index.get(path, [])[:2] == row for path, row in note["read"].items())
            and self._all_names(note["with_tests"]) == note["names"]
            and _signatures(note["links"]) == note["links"]
        )

    def _all_names(self, with_tests: bool) -> str:
        """Set-up may look whether a file exists. But each new claim brings a new test, and a spike file."""
        paths = (path for path in self._index if not re.search(self._plan["spike_files"], path))
        return key_of(sorted(path for path in paths if with_tests or not self._is_test(path)))

    def _is_test(self, path: str) -> bool:
        return self._names.has_test_name(path) or self._names.test_folder(path) is not None

    def _copied(self, made: Listing, unread: Collection[str]) -> set[str]:
        """Some disks copy a file without reading it, and nobody need read an empty one."""
        sizes = {path: int(self._index[path][2].partition(":")[0]) for path in unread}
        alike = set(sizes.values()) - {0}
        suspects = (
            p for p, status in made.items() if stat.S_ISREG(status.st_mode) and status.st_size in alike
        )
        digests = {files.measure(files.read(self.job.path(path)))[1] for path in suspects}
        return {p for p in unread if self._index[p][1] in digests or not (sizes[p] or self._is_test(p))}

    def _can_stand_in(self, made: Listing, replaced: Iterable[str], read: Collection[str]) -> bool:
        """Whether a copy of `made` is as good as running the set-up, and may be stored."""
        folders = {os.path.basename(path) for path, status in made.items() if stat.S_ISDIR(status.st_mode)}
        toolchain = toolchains.of_job(self.job)
        is_within = self._plan.get("confined") or (
            all(folders.intersection(names) for names in self._plan["needs"])
            and not any(_BEYOND.search(self._script(path)) for path in read)
        )
        return (
            is_within
            and self.job.private.isdisjoint(read)
            and sum(status.st_size for status in made.values()) <= _LARGEST_BYTES
            and not any(files.kind_of(s) == "special" and not stat.S_ISDIR(s.st_mode) for s in made.values())
            and not any("/.git/refs/" in path for path in (*made, *replaced))  # they name this tree's commit
            and not (toolchain and any(not self._names.is_tool_cache(path) for path in toolchain.changed()))
        )

    def _script(self, path: str) -> str:
        """A shell script or a makefile, less its comments."""
        with contextlib.suppress(OSError):
            text = next(files.read(f"{self.job.workspace}/{path}"), b"")[:_LARGEST_SCRIPT].decode("latin-1")
            if re.search(r"(?i)\.(?:ba)?sh$|makefile$", path) or re.match(r"#!.*sh\b", text):
                return re.sub(r"(?m)^\s*#.*", "", text)
        return ""


def _listing(job: JobFolder) -> Listing:
    """All that set-up may write to, with each folder before what it holds. Git rewrites its index at will."""
    tops = ("tree", "scratch")
    found = files.walk(job.folder, lambda path: path.partition("/")[0] in tops, with_folders=True)
    return {p: status for p, status in found if (p in tops or "/" in p) and not p.endswith("/.git/index")}


def _unshare(path: str, status: os.stat_result) -> None:
    """Some installers link files to a cache of their own, through which an edit would reach the next run."""
    if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
        shutil.copy2(path, f"{path}.unshared")
        os.replace(f"{path}.unshared", path)


def _signatures(paths: Iterable[str]) -> dict[str, str]:
    return {path: files.signature(os.stat(path)) if os.path.exists(path) else "" for path in paths}
