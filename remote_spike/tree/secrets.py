"""Find the secrets among files on disk."""

from __future__ import annotations

import functools
import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterator, Mapping

from remote_spike.model.debug import log_swallowed
from remote_spike.model.limits import MB
from remote_spike.portable.paths import extension
from remote_spike.secrets.leaks import could_be_secret, holds_token, is_secret
from remote_spike.tree.git import Git, listed

_BULK = 1_000  # more files of one suffix than this are data, and are read only if their paths hint otherwise
# Searched for in a path in lower case, which is several times faster than ignoring the case.
_HINT = re.compile(r"key|secret|cred|priv|ident|token|account|deploy|rsa|ed25519|auth|conf|setting|/\.|/id_")
_ENCRYPTS = re.compile(r"crypt|sops|vault|strongbox|secret|gpg|cipher|\bage\b", re.IGNORECASE)
_STORES_ELSEWHERE = ("unspecified", "unset", "set", "lfs", "annex", "fat", "media")


def secrets_among(root: str, files: Mapping[str, os.stat_result], committed: Container[str] = ()) -> set[str]:
    """The secret-looking paths of `files`, which lie under `root`. A link is never one."""
    readers = _readers(root, {path: files[path] for path in filter(could_be_secret, files)})
    return {
        path
        for path, read in readers
        if is_secret(path, files[path].st_size, read, committed=path in committed)
    }


def tokens_among(root: str, untracked: Mapping[str, os.stat_result]) -> set[str]:
    """Those of these files, source included, that spell out a token or a key."""
    heads = ((path, read()) for path, read in _readers(root, untracked))
    texts = ((path, head.decode(errors="replace")) for path, head in heads if head and b"\0" not in head)
    return {path for path, text in texts if holds_token(path, text)}


def _readers(root: str, files: Mapping[str, os.stat_result]) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Each regular file, with a way to get its start. That is empty for one in a bulk of data."""
    regular = [path for path in files if stat.S_ISREG(files[path].st_mode)]
    counts = Counter(map(extension, regular))
    for path in regular:
        is_data = counts[extension(path)] > _BULK and "/" in path and not _HINT.search(f"/{path.lower()}")
        yield path, bytes if is_data else functools.partial(_head, root + path)


def encrypted(git: Git, paths: Collection[str]) -> set[str]:
    """Those that a filter such as git-crypt's keeps encrypted in the repository, and in plain text here."""
    answers = git.records("check-attr", "-z", "--stdin", "filter", stdin=listed(paths))
    filters = zip(answers[::3], answers[2::3], strict=True)
    return {
        path
        for path, name in filters
        if name not in _STORES_ELSEWHERE and (_ENCRYPTS.search(name) or _is_stored_unreadably(git, path))
    }


def _is_stored_unreadably(git: Git, path: str) -> bool:
    """A filter may have any name. One that tidies a file leaves some of its words as they are."""
    stored = git.run("cat-file", "blob", f":./{path}", ok=(0, 128)).stdout[:MB]
    own = set(re.findall(rb"\w{4,}", _head(str(git.cwd / path))))
    return bool(stored and own) and own.isdisjoint(re.findall(rb"\w{4,}", stored))


def _head(file: str) -> bytes:
    try:
        with open(file, "rb", buffering=0) as stream:
            return stream.read(min(os.fstat(stream.fileno()).st_size, MB))
    except OSError as error:
        log_swallowed(error)
        return b""  # what cannot be read cannot be sent either
