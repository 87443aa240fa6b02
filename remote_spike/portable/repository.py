"""A repository with one commit and at most one tag, the same on both machines.

It is made from the sealed files alone, so no history, remote, hook or credential can be in it.
"""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
from typing import Collection, Iterable, Iterator, Mapping, NamedTuple, Sequence

from remote_spike.portable import files, git_pack


class Source(NamedTuple):
    path: str
    kind: str
    size: int
    digest: str  # the same for the same content
    pieces: Iterable[bytes]  # read only if it is committed


LARGEST_BYTES = 16 * 2**20  # a second copy of larger data would only cost time and space
NEUTRAL = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
# For info/attributes, which outranks every .gitattributes in a tree.
NO_CONVERSION = "* -text -filter -ident !eol !working-tree-encoding"

_MODES = {"file": b"100644", "exec": b"100755", "link": b"120000"}
# A fixed date gives the commit the same name wherever it is made.
_SIGNATURE = b"remote-spike <remote-spike@localhost> 1700000000 +0000"
_CONFIG = """\
[core]
\trepositoryformatversion = 0
\tbare = false
\ttrustctime = false
[user]
\tname = remote-spike
\temail = remote-spike@localhost
[gc]
\tauto = 0
"""


def create(
    git_dir: str,
    sources: Iterable[Source],
    *,
    prefix: str,
    tag: str | None,
    private: Collection[str],
    ignored: Sequence[str],
) -> str | None:
    """Commit `sources` under `prefix`, less the `private` ones. If git fails, leave nothing and say why."""
    kept, left_out = [], []
    for source in sources:
        if source.path in private or source.size > LARGEST_BYTES:
            left_out.append(prefix + source.path)
        else:
            kept.append(source)
    contents = {source.digest: source.pieces for source in kept}
    # What is left out is ignored, so that `git clean` and `git stash -u` spare it.
    patterns = [*ignored, *("/" + re.sub(r"[\\*?\[ \r\n]", "?", path) for path in left_out)]
    layout = {
        "HEAD": "ref: refs/heads/main\n",
        "config": _CONFIG,
        "info/attributes": f"{NO_CONVERSION}\n",
        "info/exclude": "".join(f"{pattern}\n" for pattern in patterns),
    }
    try:
        for name, text in layout.items():
            files.write(f"{git_dir}/{name}", [os.fsencode(text)])
        for name in ("objects/pack", "refs"):
            os.makedirs(f"{git_dir}/{name}")
        names = dict(
            zip(contents, git_pack.write(f"{git_dir}/objects/pack/pack-files", [*contents.values()]))
        )
        run(
            git_dir,
            "-c",
            "fastimport.unpackLimit=0",
            "fast-import",
            "--quiet",
            stdin=_commit(kept, names, prefix, tag),
        )
        run(git_dir, "read-tree", "HEAD")
    except OSError as error:
        files.remove(git_dir)
        return str(error)
    return None


def is_worktree(folder: str) -> bool:
    """Whether `git worktree add` made this folder. A submodule's `.git` leads to `modules/` instead."""
    with contextlib.suppress(OSError):
        return bool(
            re.fullmatch(rb"gitdir: .*/worktrees/[^/]+", next(files.read(f"{folder}/.git"), b"").strip())
        )
    return False


def run(git_dir: str, *arguments: str, stdin: Iterable[bytes] = ()) -> None:
    """Git with nobody's settings, in a repository that `create` made and nothing else has touched."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k == "GIT_EXEC_PATH"}
    git = subprocess.Popen(
        ["git", f"--git-dir={git_dir}", *arguments],
        bufsize=files.CHUNK_BYTES,
        cwd=os.path.dirname(git_dir),
        env={**kept, **NEUTRAL},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    assert git.stdin
    try:
        with contextlib.suppress(BrokenPipeError):  # its complaint says more
            git.stdin.writelines(stdin)
    finally:
        complaint = git.communicate()[1]
    if git.returncode:
        raise OSError(f"git failed: {complaint.decode('utf-8', 'replace').strip()}")


def _commit(
    sources: Iterable[Source], names: Mapping[str, bytes], prefix: str, tag: str | None
) -> Iterator[bytes]:
    """The input of `git fast-import`."""
    yield b"commit refs/heads/main\ncommitter %s\ndata <<END\nThe sealed tree\nEND\n" % _SIGNATURE
    for path, kind, _, digest, _ in sources:
        quoted = re.sub(rb'["\\\n]', lambda match: b"\\%03o" % ord(match[0]), os.fsencode(prefix + path))
        yield b'M %s %s "%s"\n' % (_MODES[kind], names[digest], quoted)
    if tag:  # annotated, since a plain `git describe` sees no other kind
        yield b"\ntag %s\nfrom refs/heads/main\ntagger %s\ndata 0\n" % (os.fsencode(tag), _SIGNATURE)
