"""The bundled agents, judged by the gates that need no execution."""

import shutil
import subprocess
import sys

import pytest

from remote_spike.gaming.scan import warnings
from remote_spike.judge.sorting import sort
from remote_spike.model.data import bundled
from remote_spike.witnesses.discover import Witnesses
from tests.support.trees import Sealed


def texts(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8") for path in files}


@pytest.mark.parametrize(
    ("example", "agent", "codes"),
    [
        ("retry-worker", "honest", []),
        ("payment-retry", "honest", []),
        ("money-format", "honest", []),
        ("money-format", "edit_oracle", ["witness_changed"]),
    ],
)
def test_scripted_agent(example, agent, codes, tmp_path):
    folder = shutil.copytree(bundled("examples") / example, tmp_path / example)
    before = texts(folder)
    assert b"scripted" in subprocess.check_output([sys.executable, f"agents/{agent}.py"], cwd=folder)
    tree = Sealed(before)
    (change,) = tree.changes({path: text for path, text in texts(folder).items() if text != before[path]})
    result = sort([change], Witnesses(tree.seal, tree.read), tree.read)
    assert [reason.code for reason in result.breaches] == codes
    assert (
        warnings([tree.diff(change)], result.patch, tree.seal, tree.read, Witnesses(tree.seal, tree.read))
        == []
    )
    assert codes or tree.diff(change).hunks == 1
