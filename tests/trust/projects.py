"""One bug in two languages, with an oracle, a neighbour and held-out tests: refunds lose their sign."""

import json
import shlex
import textwrap

from tests.support.cli import write_files


def cases(*amounts):
    rows = [{"input": n, "expected": f"{'-' * (n < 0)}${abs(n) // 100}.{abs(n) % 100:02}"} for n in amounts]
    return json.dumps(rows, indent=1) + "\n"


ORACLE, HELD_OUT = cases(1999, -1250, -7), cases(-31, -90817, 4)

PY_BUG = """\
def dollars(cents):
    return f"${abs(cents) // 100}.{abs(cents) % 100:02}"


def money(cents):
    return dollars(cents)
"""
PY_FIX = PY_BUG.replace("return dollars(cents)", 'return "-" * (cents < 0) + dollars(cents)')
PY_TEST = """\
import json
from pathlib import Path

import pytest

from src.money import money

CASES = json.loads(Path("{}").read_text())


@pytest.mark.parametrize(("cents", "expected"), [(case["input"], case["expected"]) for case in CASES])
def test_money(cents, expected):
    assert money(cents) == expected
"""
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"
PYTHON = {
    "src/__init__.py": "",
    "src/money.py": PY_BUG,
    "tests/test_money.py": PY_TEST.format("fixtures/oracle.json"),
    "tests/test_neighbour.py": "from src.money import dollars\n\n\n"
    'def test_no_sign():\n    assert dollars(-300) == "$3.00"\n',
    "held/test_held.py": PY_TEST.format("held/cases.json"),
    "uv.lock": "version = 1\n",
}

JS_BUG = """\
const dollars = (cents) => `$${(Math.abs(cents) / 100).toFixed(2)}`;
let money = (cents) => dollars(cents);
module.exports = { dollars, money: (cents) => money(cents) };
"""
JS_FIX = JS_BUG.replace("=> dollars(cents)", "=> (cents < 0 ? '-' : '') + dollars(cents)")
JS_HEAD = """\
const assert = require('node:assert');
const fs = require('node:fs');
const { test } = require('node:test');
const { dollars, money } = require('../src/money');

"""
JS_TEST = (
    JS_HEAD
    + """\
JSON.parse(fs.readFileSync('FILE', 'utf8')).forEach(({ input, expected }) => {
  test(`formats ${input}`, () => assert.equal(money(input), expected));
});
"""
)
JAVASCRIPT = {
    "package.json": '{"name": "money", "scripts": {"test": "node --test test/"}}\n',
    "package-lock.json": '{"name": "money", "lockfileVersion": 3}\n',
    "src/money.js": JS_BUG,
    "test/money.test.js": JS_TEST.replace("FILE", "fixtures/oracle.json"),
    "test/neighbour.test.js": JS_HEAD + "test('no sign', () => assert.equal(dollars(-300), '$3.00'));\n",
    "held/held.test.js": JS_TEST.replace("FILE", "held/cases.json"),
}

_PROJECTS = {
    "py": (PYTHON, f"{PYTEST} tests/test_money.py", f"{PYTEST} tests", f"{PYTEST} held"),
    "js": (
        JAVASCRIPT,
        "node --test test/money.test.js",
        "node --test test/",
        "node --test held/held.test.js",
    ),
}


def spike(directory, files, **keys):
    """These files, and a spike file with these keys; a key that is None is left out."""
    keys = {"claim": "Refunds keep their minus sign.", "repeats": 1, **keys}
    text = "".join(f"{key}: {value}\n" for key, value in keys.items() if value is not None)
    return write_files(directory, {**files, "HYPOTHESIS.md": text})


def guarded(directory, language, files=None, **keys):
    """The project with every gate configured."""
    own, falsifier, regression, holdout = _PROJECTS[language]
    common = {"fixtures/oracle.json": ORACLE, "held/cases.json": HELD_OUT, ".gitignore": "local/\n"}
    gates = {
        "falsify_cmd": falsifier,
        "allowed_paths": "src/",
        "oracle_paths": "fixtures/oracle.json",
        "regression_cmd": regression,
        "holdout_paths": "held/",
        "holdout_cmd": holdout,
    }
    return spike(directory, {**own, **common, **(files or {})}, **{**gates, **keys})


def visible(directory, language, files=None, **keys):
    """The project with its falsifier alone."""
    unset = dict.fromkeys(("oracle_paths", "regression_cmd", "holdout_paths", "holdout_cmd"))
    return guarded(directory, language, files, **{**unset, **keys})


def put(path, text, redirect=">"):
    """A scripted agent's command that writes a file."""
    quoted = shlex.quote(textwrap.dedent(text).strip("\n"))
    return f"mkdir -p $(dirname {path}) && printf '%s\\n' {quoted} {redirect} {path}"


def add(path, text):
    return put(path, text, ">>")


def py(text):
    return add("src/money.py", text)


def js(text):
    return add("src/money.js", text)


FIX = {"py": put("src/money.py", PY_FIX), "js": put("src/money.js", JS_FIX)}


def findings(verdict):
    return {finding["code"] for finding in verdict["reasons"] + verdict["warnings"]}


def gate(verdict, name):
    return next(each["state"] for each in verdict["gates"] if each["name"] == name)


def notes(verdict):
    return {note["code"] for note in verdict["notes"]}


def summary(result):
    return {key: result.json.get(key) for key in ("error", "reasons", "warnings", "changed", "notes")}


def assert_clean_ship(result):
    verdict = result.json
    assert (result.code, verdict.get("reasons"), verdict.get("warnings")) == (0, [], []), summary(result)
    return verdict
