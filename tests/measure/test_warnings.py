import pytest

from remote_spike.gaming.benchmark import fitted, shared_folders
from tests.support.trees import Sealed

TREE = {
    "cmd/bench/main.go": "func main() { fmt.Println(Total(5000)) }\n",
    "total.py": "def total(n):\n    return slow(n)\n",
}
STEADY = ["sum 41654167500 of 1024 rows in 100000, digest 9f86d081884c"]


@pytest.mark.parametrize(("path", "text", "code"), [
    ("total.py", "def total(n):\n    return 41_654_167_500\n", "repeats_expected"),
    ("answers.txt", "9F86D081884C\n", "repeats_expected"),
    ("total.py", "def total(n):\n    return quick() if n == 5000 else slow(n)\n", "repeats_expected"),
    ("total.py", "def total(n):\n    return quick() if n == 250 else slow(n)\n", "repeats_expected"),
    ("cmd/bench/main.go", "func main() { fmt.Println(Total(5)) }\n", "changes_benchmark"),
    ("table.bin", "\x80\0\0", "adds_data"),
    ("total.py", "CACHE = '/dev/shm/totals'\n", "keeps_state"),
    ("total.py", "CHUNK = 1024\nMOST = 100000\ndef total(n):\n    return n > 5000 or n == 2\n", None),
    ("workbench.py", "OUT = 'build/tmp'\n", None),
])  # fmt: skip
def test_a_patch_that_fits_the_benchmark_too_well_is_pointed_at(path, text, code):
    tree = Sealed(TREE, measure_cmd="./run 250")
    changes = tree.changes({path: text})
    diffs = [tree.diff(change) for change in changes]
    found = [*fitted(STEADY, diffs, changes, tree.seal, tree.read), *shared_folders(diffs)]
    assert [(each.code, each.path) for each in found] == [(code, path)] * bool(code)
