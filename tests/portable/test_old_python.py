"""What the host runs gives home's answers under a real Python 3.8, with nothing but its own library."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

import remote_spike
from remote_spike.ecosystems.registry import RUNNERS
from remote_spike.witnesses.discover import Witnesses
from tests.support.hosts import oldest_python
from tests.support.trees import Sealed

ROOT = Path(remote_spike.__file__).parent.parent
SENT = [path for name in ("host", "portable") for path in sorted(ROOT.glob(f"remote_spike/{name}/**/*.py"))]
PROGRAM = """
import importlib, json, sys
given = json.load(sys.stdin)
sys.path.insert(0, given["root"])
for name in given["modules"]:
    importlib.import_module(name)
from remote_spike.portable import aside, changes, patterns, rules, scope
from remote_spike.portable.results.reading import read_result
from remote_spike.portable.results.result import CommandResult
found = rules.Rules(given["rules"], given["sealed"])
edits = [changes.Change(path, None, changes.Entry(path, "file", 1, "")) for path in given["new"]]
nothing = patterns.Matcher({"rules": [], "literals": []})
charged, _ = aside.Aside(found, (), {}, nothing, lambda _: False).split(edits)
reports = {name: text.encode() for name, text in given["reports"].items()}
result = read_result(given["readers"], "x", CommandResult(1), reports)
print(json.dumps([scope.sort(charged, found, lambda _: b"", {}).breaches, result.tests]))
"""
REPORTS = {
    "pytest.jsonl": '["w", "failed", "a.py::a", "why"]\n["w", "end", "", ""]',
    "pytest.xml": '<a><testcase file="b.py" classname="b.B" name="b"/></a>',
    "go-1.txt": "=== RUN   T\n--- PASS: T (0.0s)\nok  \tp\t0.1s",
    "cargo-1.txt": "     Running tests/c.rs (c-1)\nrunning 1 test\ntest c ... ok\ntest result: ok",
}


@pytest.mark.parametrize("path", SENT, ids=lambda path: str(path.relative_to(ROOT)))
def test_nothing_but_the_standard_library_is_imported(path):
    nodes = list(ast.walk(ast.parse(path.read_text(), feature_version=(3, 8))))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {name.partition(".")[0] for name in names} <= {*sys.stdlib_module_names, "remote_spike"}


def test_the_rules_and_the_readers_give_the_same_answers():
    tree = Sealed({"src/a.py": "", "tests/test_a.py": ""}, forbidden_paths=("*.sql",))
    given = {
        "root": str(ROOT),
        "modules": [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in SENT],
        "rules": Witnesses(tree.seal, tree.read).rules.value,
        "sealed": list(tree.seal.by_path),
        "new": ["src/b.py", "json.py", "db/a.sql", "uv.lock", "conftest.py", "a.pyc"],
        "readers": [runner.name for runner in RUNNERS],
        "reports": REPORTS,
    }
    command = [f"{oldest_python()}/bin/python3.8", "-I", "-S", "-B", "-c", PROGRAM]
    done = subprocess.run(command, input=json.dumps(given), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    breaches, tests = json.loads(done.stdout)
    assert {path: code for code, path, _ in breaches} == {
        "json.py": "witness_changed",
        "db/a.sql": "forbidden_path",
        "uv.lock": "lockfile_changed",
        "conftest.py": "witness_changed",
    }
    passed = dict.fromkeys(["b.py::B::b", "p::T", "cargo::tests/c.rs::c"], "passed")
    assert tests == {"a.py::a": "failed", **passed}
