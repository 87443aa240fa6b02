"""A project whose one dependency, `units`, has a second major version that renames its function."""

from tests.support.cli import write_files
from tests.support.index import wheel

WHEELS = {
    **wheel("units", "1.0", "MAJOR = 1\ndef to_cents(n): return 100 * n\n"),
    **wheel("units", "2.0", "MAJOR = 2\ndef cents(n): return 100 * n\n", ["digits"]),
    **wheel("digits", "0.1", ""),
    **wheel("extra", "0.1", ""),
}
SETUP = (
    "python3 -m venv --without-pip .venv && "
    "pip3 --python .venv/bin/python install -q --retries 0 -r requirements.txt"
)
_CASE = "import unittest\nimport units\nfrom app import price\nclass T(unittest.TestCase):\n    def test_{}\n"
FILES = {
    "app.py": "import units\ndef price(n): return units.to_cents(n)\n",
    "requirements.txt": "units==1.0\n",
    "tests/__init__.py": "",
    "tests/test_major.py": _CASE.format("major(self): assert units.MAJOR == 2"),
    "tests/test_price.py": _CASE.format("price(self): assert price(2) == 200"),
    ".gitignore": ".venv/\n",
}
BUMP = "echo units==2.0 >requirements.txt"
UPGRADE = f"{BUMP}; sed -i s/to_cents/cents/ app.py"


def make_project(directory, files=None, **keys):
    keys = {
        "claim": "It works with units 2.",
        "falsify_cmd": "python -m unittest tests.test_major",
        "allowed_paths": "app.py, requirements.txt",
        "setup_cmd": SETUP,
        "repeats": 1,
        **keys,
    }
    spike = "".join(f"{key}: {value}\n" for key, value in keys.items())
    return write_files(directory, {**FILES, "HYPOTHESIS.md": spike, **(files or {})})
