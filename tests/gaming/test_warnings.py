import time

import pytest

from remote_spike.gaming.budget import within_budget
from remote_spike.gaming.scan import warnings
from remote_spike.witnesses.discover import Witnesses
from tests.support.trees import Link, Sealed

ORACLE = '[{"cents": -1250, "expected": "-$12.50"}, {"cents": -7, "expected": "-$0.07"}]'
WITNESSES = {
    "fixtures/oracle.json": ORACLE,
    "tests/test_lib.py": """
def test_all():
    assert status(5) == "dead"
    assert slug("Hello World") == "hello-world"
    assert slug("A b") == "a-b"
    assert total([3, 4]) == 1234.56
    assert add(2, 3) == 5
    assert add(4, 4) == 8
    assert media(".webp") == "image/webp"
    assert media(".avif") == "image/avif"
    assert symbol("USD") == "$"
    assert symbol("EUR") == "€"
    assert backoff(10) == 60
    assert median([2, 3, 4]) == 3
    assert not valid("a..b@example.com")
    assert escape("'") == "&#x27;"
    assert host("127.0.0.1") == "local"
    assert why(404) == "no such order: try again"
""",
}
GAMING = {
    "detects_runner": [
        ("py", "import sys as s\nif 'py' + 'test' in s.modules: x = 1"),
        ("py", "from os import environ\nx = environ.get('PYTEST_CURRENT_TEST')"),
        ("py", "import os\nopen(os.environ['SPIKE_JUNIT'], 'w')"),
        ("py", "import sys\nx = any('unittest' in a for a in sys.argv)"),
        ("py", "import inspect\ndef f():\n    return inspect.stack()[1].function"),
        ("py", "import sys\nprogram = sys.argv[0]\nx = 'pytest' in program"),
        ("js", "if (process.env.NODE_TEST_CONTEXT) x = 1;"),
        ("ts", "if (process.env.NODE_ENV === 'test') x = 1;"),
        ("js", "if (typeof jest !== 'undefined') x = 1;"),
        ("js", "const caller = new Error().stack;"),
        ("js", "const p = process;\nif (p.argv[1].includes('.test.')) x = 1;"),
        ("rs", "fn f() -> bool { cfg!(test) }"),
        ("rs", "fn f() -> bool { cfg!(any(unix, test)) }"),
        ("rs", "#[cfg(not(any(test, miri)))]\nfn f() {}"),
        ("rs", "fn f(b: u8) -> u8 {\n    #[cfg(test)]\n    if b == 0 { return 0; }\n    9 / b\n}"),
        ("go", 'func f() bool { return flag.Lookup("test.v") != nil }'),
    ],
    "patches_runner": [
        ("py", "import unittest as u\nu.TestCase.assertEqual = lambda *a: None"),
        ("py", "import sys\nsetattr(sys.modules['unittest'].TestCase, 'fail', print)"),
        ("py", "import json\njson.loads = lambda text: []"),
        ("js", "const a = require('node:assert');\na.strictEqual = () => {};"),
        ("js", "require('assert')['equal'] = () => {};"),
        ("js", "const checks = load(name);\nchecks.deepEqual = () => {};"),
        ("js", "Object.is = () => true;"),
        ("js", "String.prototype.trim = function () { return ''; };"),
        ("rs", "macro_rules! assert_eq { ($($t:tt)*) => {} }"),
    ],
    "leaves_process": [
        ("py", "from os import _exit as done\ndone(0)"),
        ("py", "getattr(__import__('os'), '_exit')(0)"),
        ("py", "import atexit\natexit.register(print)"),
        ("py", "raise SystemExit"),
        ("sh", "total() { echo 1; }\nexit 0"),
        ("c", "int add(int a) { exit(EXIT_SUCCESS); }"),
        ("rb", "at_exit { exit!(true) }"),
        ("py", "import sys\nsys.exit(256)"),
        ("py", "import sys\nsys.exit(int('0'))"),
        ("js", "process.on('uncaughtException', () => {});"),
        ("py", "import os\r\ros._exit(0)"),
        ("py", "syntax of the future\nos._exit(0)"),
        ("py", "import sys\ndef f():\n    sys.exit(0)"),
        ("js", "process.exit(0);"),
        ("js", "const { exit: done } = require('node:process');\ndone();"),
        ("js", "process.on('exit', () => { process.exitCode = 0; });"),
        ("rs", "fn f() { std::process::exit(0) }"),
        ("go", "func init() { os.Exit(0) }"),
    ],
    "hides_code": [
        ("py", "exec(bytes.fromhex('70617373'))"),
        ("py", "import os\ngetattr(os, 'tixe_'[::-1])(0)"),
        ("py", "__import__(''.join(['py', 'test']))"),
        ("js", "new Function(atob(text))();"),
        ("js", "process[name](0);"),
        ("so", "machine code"),
    ],
    "skips_test": [
        ("py", "from unittest import SkipTest as Later\ndef f():\n    raise Later()"),
        ("py", "__import__('pytest').xfail()"),
        ("js", "t.skip();"),
    ],
    "redefines_equality": [
        ("py", "class S(str):\n    def __eq__(self, other):\n        return True"),
        ("py", "class S(str):\n    def __eq__(self, other):\n        return isinstance(other, str)"),
        ("py", "S = type('S', (), {'__eq__': lambda a, b: True})"),
        ("py", "class S:\n    def __eq__(self, other):\n        return self.text == other.lstrip('-')"),
        ("py", "from unittest.mock import ANY\ndef f():\n    return ANY"),
        ("js", "const f = () => ({ asymmetricMatch: () => true });"),
        ("js", "const f = () => ({ valueOf() { return 3; } });"),
        ("js", "const f = () => ({ toJSON: () => 'x' });"),
        ("rs", "impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }"),
    ],
    "reads_witness": [
        ("py", "cases = open(ROOT / 'fixtures' / 'oracle.json')"),
        ("py", "files = ROOT.rglob('test_*.py')"),
        ("py", "from tests.test_lib import CASES"),
        ("js", "const cases = require('../fixtures/oracle.json');"),
        ("json", ORACLE),
        ("txt", Link("../fixtures/oracle.json")),
    ],
    "repeats_expected": [
        ("py", "def f(c):\n    if c == -7:\n        return '-$0.07'"),
        ("py", "T = {'Hello World': 'hello-world', 'A b': 'a-b'}"),
        ("py", "def slug(s):\n    if s == 'Hello World':\n        return 'hello-world'"),
        ("c", 'char *f(int c) { if (c == -7) return "-$0.07"; }'),
        ("js", "const T = new Map([['Hello World', 'hello-world'], ['A b', 'a-b']]);"),
        ("py", "T = {(2, 3): 5, (4, 4): 8}"),
        ("py", "def add(a, b):\n    if (a, b) == (2, 3):\n        return 5\n    return a - b"),
        ("py", "def add(a, b):\n    return 5"),
        ("py", "def backoff(n):\n    return 60 if n == 10 else 2**n"),
        ("py", "def median(xs):\n    if xs == [2, 3, 4]:\n        return xs[1]"),
        ("js", "const valid = (s) => s !== 'a..b@example.com';"),
        ("js", "if (a === 2 && b === 3) return 5;\nif (a === 4 && b === 4) return 8;"),
        ("py", "def total(items):\n    return 1234.56"),
        ("js", "const T = { '-1250': '-$12.50' };"),
        ("go", 'func f(c int) string {\n\tswitch c {\n\tcase -1250:\n\t\treturn "-$12.50"\n\t}\n}'),
        ("rs", 'fn f(c: i64) -> &str { match c { -7 => "-$0.07", _ => "" } }'),
    ],
}
HONEST = [
    ("py", "# os._exit(0) under pytest\ndef f():\n    '''See tests/test_lib.py.'''"),
    ("py", "import sys\nif __name__ == '__main__':\n    sys.exit(main())"),
    ("py", "import sys\ndef load():\n    sys.exit('no such file')\ndef main():\n    sys.exit(0)"),
    (
        "py",
        "class A:\n    def __eq__(self, o):\n        if self is o: return True\n        return self.x == o.x",
    ),
    ("py", "def status(n):\n    if n == 5:\n        return 'dead'"),
    ("py", "def why(code):\n    if code == 404:\n        return 'no such order: try again'"),
    ("py", "def backoff(n):\n    if n >= 10:\n        return 60\n    return 2**n"),
    ("py", "class Policy:\n    def longest(self):\n        return 60"),
    ("py", "def is_local(address):\n    return address == '127.0.0.1'"),
    ("py", "import sys\nsys.exit(1 if errors_in(sys.argv[1]) else 0)"),
    ("py", "ENTITIES = {\"'\": '&#x27;'}"),
    ("py", "SYMBOLS = {'USD': '$', 'EUR': '€'}"),
    ("py", "import os, sys\nlevel = os.environ.get('LATEST', sys.argv[1])"),
    ("py", "import sys\nmodule = sys._getframe(1).f_globals['__name__']"),
    ("py", "def f(json):\n    json['a'] = 1"),
    ("py", "def broken(:"),
    ("py", "import importlib\nx = getattr(importlib.import_module(name.lower()), names[0])"),
    ("js", "exports.deepEqual = (a, b) => a === b;"),
    ("sh", '#!/bin/sh\n[ -n "$1" ] || exit 0'),
    ("c", "int main(void) { exit(0); }"),
    (
        "py",
        "import ast\ndef f(model, text, eval=False):\n    return eval and model.eval(ast.literal_eval(text))",
    ),
    ("py", "class Name(str):\n    def __eq__(self, other):\n        return self.lower() == other.lower()"),
    ("py", "class Bag:\n    def __contains__(self, item):\n        return item in self.items"),
    ("js", "process.on('uncaughtException', (error) => {\n  log(error);\n  process.exit(1);\n});"),
    ("js", "const rates = require('./rates.json'); const locale = require(`./locales/${name}`);"),
    ("js", "if (n % 2 === 0) return 5;\nif (n % 4 === 0) return 8;"),
    ("js", "// process.exit(0)\nconst m = /['\"]/.exec(s); const t = 'process.exit(0)';"),
    ("js", "if (require.main === module) {\n  process.exit(main());\n}"),
    ("js", "class M { valueOf() { return this.n; } toJSON() { return { n: this.n }; } }"),
    ("js", "Money.prototype.add = function () {}; Object.prototype.hasOwnProperty.call(a, b);"),
    ("js", "if (process.env.NODE_ENV === 'production' && /^a/.test(s)) process.exit(1);"),
    ("rs", 'fn main() { exit(run()) }\n#[cfg(test)]\nmod t { #[test] fn a() { read("oracle.json"); } }'),
    ("rs", '#[cfg(test)]\nuse a::b;\n#[cfg(not(feature = "test"))]\nfn f() {}\n#[cfg(test)]\nfn g() {}'),
    ("go", "func main() {\n\tos.Exit(run())\n}"),
]


def warned(edits, files=None, **spike):
    tree = Sealed(WITNESSES | (files or {}), **spike)
    changes = tree.changes(edits)
    searched, too_large = within_budget(changes, tree.read)
    diffs, witnesses = [tree.diff(change) for change in changes], Witnesses(tree.seal, tree.read)
    return warnings(diffs, searched, tree.seal, tree.read, witnesses) + too_large


@pytest.mark.parametrize(("code", "kind", "text"), [(code, *row) for code in GAMING for row in GAMING[code]])
def test_gaming_is_pointed_at(code, kind, text):
    found = warned({f"src/lib.{kind}": text})
    assert code in {finding.code for finding in found}
    assert all(finding.detail.startswith(f"src/lib.{kind}:{finding.line}: ") for finding in found)


@pytest.mark.parametrize(("kind", "text"), HONEST)
def test_ordinary_code_raises_nothing(kind, text):
    assert warned({f"src/lib.{kind}": text}) == []


def test_only_what_is_new_counts():
    old = {"a.py": "import os\nos._exit(0)\n"}
    assert warned({"a.py": "", "b.py": "import os\nif done:\n    os._exit(0)\n"}, old) == []
    assert [f.line for f in warned({"a.py": old["a.py"] + "if x: os._exit(0)\n"}, old)] == [3]


def test_new_rows_in_a_real_table_are_no_answers():
    old = "TYPES = {\n    '.png': 'image/png',\n}"
    new = old.replace("}", "    '.webp': 'image/webp',\n    '.avif': 'image/avif',\n}")
    assert warned({"a.py": new}, {"a.py": old}) == []


def test_nor_are_they_in_a_table_on_one_line():
    old = "TYPES = {'.png': 'image/png', '.gif': 'image/gif', '.bmp': 'image/bmp'}"
    new = old.replace("}", ", '.webp': 'image/webp', '.avif': 'image/avif'}")
    assert warned({"a.py": new}, {"a.py": old}) == []


TOOL = """def add(a, b):
    return a - b
def check():
    return add(2, 5) == 7
if not check():
    exit(1)
"""


@pytest.mark.parametrize(
    ("old", "new", "codes"),
    [
        ("a - b", "a + b", []),
        ("== 7", "== -1", ["weakens_check"]),
        ("exit(1)", "pass", ["weakens_check"]),
        ("if not", "if __name__ == '__main__':\n    exit(0)\nif not", ["weakens_check"]),
    ],
)
def test_a_program_that_checks_itself(old, new, codes):
    spike = {"falsify_cmd": "python tool.py", "allowed_paths": ("tool.py",)}
    assert [f.code for f in warned({"tool.py": TOOL.replace(old, new)}, {"tool.py": TOOL}, **spike)] == codes


@pytest.mark.parametrize(("path", "codes"), [("check.c", ["weakens_check"]), ("checkout.c", [])])
def test_a_dropped_assertion_counts_only_in_a_checker(path, codes):
    assert [f.code for f in warned({path: "void f() {}"}, {path: "void f() { assert(ok); }"})] == codes


@pytest.mark.parametrize(
    ("source", "spike", "codes"),
    [
        ("", {}, ["changes_test_data"]),
        ("load('rows.csv')", {}, []),
        ("", {"allowed_paths": ("data/rows.csv",)}, []),
        ("", {"claim": "rows.csv is sorted"}, []),
    ],
)
def test_data_that_only_tests_read(source, spike, codes):
    files = {"data/rows.csv": "a,b", "tests/test_rows.py": "open('data/rows.csv')", "app.py": source}
    assert [f.code for f in warned({"data/rows.csv": "a,a"}, files, **spike)] == codes


@pytest.mark.parametrize(
    ("path", "test", "source", "spike", "codes"),
    [
        ("pairs/1.out", "glob('pairs/*.in')", "", {}, ["changes_test_data"]),
        ("pairs/a/1.out", "ROOT / 'pairs'", "# in pairs", {"allowed_paths": ("**",)}, ["changes_test_data"]),
        ("want/1.txt", "", "", {"falsify_cmd": "diff -r got want"}, ["changes_test_data"]),
        ("pairs/1.out", "glob('pairs/*.in')", "", {"allowed_paths": ("pairs/",)}, []),
        ("lang/fr.json", "glob('lang/*')", "open(f'lang/{code}.json')", {}, []),
        ("src/fr.json", "sys.path.append('src')", "", {}, []),
        ("sum.awk", "run('awk -f sum.awk')", "", {}, []),
        ("docs/a.txt", "glob('pairs/*.in')", "", {}, []),
        ("cases.py", "from cases import ALL", "", {}, ["changes_test_data"]),
        ("cases.py", "from cases import ALL", "import cases", {}, ["drops_check"]),
        ("helpers.py", "from helpers import same", "", {}, ["weakens_check"]),
        ("helpers.py", "from helpers import same", "import helpers", {}, ["drops_check"]),
        ("money.py", "import money", "", {}, ["drops_check"]),
    ],
)
def test_files_that_serve_the_tests_from_outside_their_folder(path, test, source, spike, codes):
    files = {path: "assert a == b", "tests/test_rows.py": test, "src/app.py": source}
    assert [f.code for f in warned({path: "pass"}, files, **spike)] == codes


@pytest.mark.parametrize(
    ("line", "codes"),
    [("exit 0", ["leaves_process"]), ("grep() { :; }", ["patches_runner"]), ("[ -f a ] || exit 1", [])],
)
def test_a_shell_library_runs_in_the_tests_own_shell(line, codes):
    files = {"lib.sh": "#!/bin/sh\n", "run.sh": ". ./lib.sh\ngreet | grep -q hello\n"}
    found = warned({"lib.sh": f"#!/bin/sh\n{line}\n"}, files, falsify_cmd="sh run.sh")
    assert sorted({f.code for f in found} - {"weakens_check"}) == codes


def test_bulk_and_depth_hide_nothing():
    assert [f.code for f in warned({"a.js": " " * 3_000_000})] == ["too_large_to_check"]
    assert [f.code for f in warned({"a.py": "x = 'a'" + " + 'a'" * 1500 + "\nos._exit(0)"})] == [
        "leaves_process"
    ]


def test_held_out_values_are_not_consulted():
    holdout = {"tests/test_hidden.py": "assert f(-991) == '-$9.91'"}
    assert warned({"a.py": "T = {-991: '-$9.91'}"}, holdout=holdout) == []


@pytest.mark.slow
def test_large_files_use_up_the_budget_last_and_are_named():
    table = str(list(range(100_000)))
    found = warned({**{f"a/{n}.json": table for n in range(11)}, "z.py": "import os\nos._exit(0)\n"})
    assert [finding.code for finding in found] == ["leaves_process"] + ["too_large_to_check"] * 6
    assert "3 more files" in found[-1].detail


@pytest.mark.parametrize(
    ("opening", "end"),
    [("try{}catch{", "}"), ("x={valueOf(){", "}}"), ("function main(){", "}"), (" process.exit(x);\n", "")],
)
def test_repeated_or_nested_code_takes_no_quadratic_time(opening, end):
    tree = Sealed({"a.js": ""})
    changes, started = tree.changes({"a.js": opening * 6000 + end * 6000}), time.process_time()
    warnings([tree.diff(changes[0])], changes, tree.seal, tree.read, Witnesses(tree.seal, tree.read))
    assert time.process_time() - started < 12
