"""Blot out the secrets that set-up was given from the files that it wrote."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
import stat
from typing import Iterable, Iterator

from remote_spike.host.layout import JobFolder
from remote_spike.portable import files

_SHORTEST = 6  # a shorter value would be found by chance
_WORD = re.compile(rb"[A-Z]?[a-z]{1,15}")  # and so is such a one, in code and in paths
_IN_PACKAGE = re.compile(r"/(?:site-packages|node_modules/[^./][^/]*|pkg/mod|registry|gems)/")


def scrub(job: JobFolder, secrets: Iterable[str], since: float, *, in_home: bool = False) -> None:
    """In the job, and perhaps all over the account's home. As many stars take their place."""
    values = sorted((os.fsencode(each) for each in secrets if len(each) >= _SHORTEST), key=len, reverse=True)
    in_packages = _pattern(values, rb"(?<=[:/])%b(?=@)")
    elsewhere = _pattern(values, rb"(?:(?<![\w/.-])|(?<=://))%b(?![\w/.-])")
    as_sent = {row[2] for row in job.load("index.json").values()}
    for path, status in _files(job, in_home) if values else ():
        is_new = status.st_ctime >= since - 1 and files.signature(status) not in as_sent
        if is_new and stat.S_ISREG(status.st_mode) and status.st_size:
            with contextlib.suppress(OSError):
                _blot(path, status, in_packages if _IN_PACKAGE.search(path) else elsewhere)


def _pattern(values: Iterable[bytes], for_word: bytes) -> re.Pattern[bytes]:
    """A password such as `secret` counts in a URL, and outside packages where it stands alone."""
    return re.compile(b"|".join(for_word % v if _WORD.fullmatch(v) else re.escape(v) for v in values))


def _files(job: JobFolder, in_home: bool) -> Iterator[tuple[str, os.stat_result]]:
    for place in (job.top, job.path("scratch")):
        yield from ((f"{place}/{path}", status) for path, status in files.walk(place))
    # Unlike `files.walk`, this changes no folder's mode.
    for folder, folders, names in os.walk(os.path.expanduser("~")) if in_home else ():
        folders[:] = [name for name in folders if f"{folder}/{name}" != job.root]
        for name in names:
            with contextlib.suppress(OSError):
                yield f"{folder}/{name}", os.lstat(f"{folder}/{name}")


def _blot(path: str, status: os.stat_result, pattern: re.Pattern[bytes]) -> None:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        spans = [found.span() for found in pattern.finditer(content)]
    if spans:
        os.chmod(path, status.st_mode | stat.S_IWUSR)
        with open(path, "r+b") as opened:
            for start, end in spans:
                os.pwrite(opened.fileno(), b"*" * (end - start), start)
        os.chmod(path, status.st_mode)
