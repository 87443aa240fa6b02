"""Judge new paths by the ignore rules that were sealed, whatever the agent has done to them since."""

from __future__ import annotations

import os
from collections.abc import Iterable

from remote_spike.model.errors import SealDamaged
from remote_spike.model.seal import IgnoreRules
from remote_spike.tree.git import private_git, stays_inside


def ignored(rules: IgnoreRules, paths: Iterable[str]) -> set[str]:
    """Those of `paths`, relative to the spike directory, that the rules match."""
    # The leading "./" keeps git from reading a name that starts with ":" as pathspec magic.
    asked = {f"./{rules.prefix}{path}": path for path in paths if stays_inside(path)}
    if not asked or not (rules.files or rules.excludes):
        return set()
    with private_git() as git:
        for name, text in rules.files.items():
            if not stays_inside(name):
                raise SealDamaged(f"The sealed ignore rules name {name!r}, which is outside the tree.")
            (git.cwd / name).parent.mkdir(parents=True, exist_ok=True)
            (git.cwd / name).write_bytes(os.fsencode(text))
        assert git.git_dir
        (git.git_dir / "info" / "exclude").write_bytes(os.fsencode(rules.excludes))
        question = os.fsencode("\0".join(asked) + "\0")
        matched = git.records("check-ignore", "--no-index", "--stdin", "-z", stdin=question, ok=(0, 1))
    return {asked[name] for name in matched}
