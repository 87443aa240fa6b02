"""Calls are recorded from a project's tests, varied, and made on each tree."""

import shlex

from remote_spike.choosing.varying import Call, varied
from tests.support.cli import HONEST, make_spike

LIBRARY = """\
import datetime, enum, functools, os, time

class Unit(enum.Enum):
    CENT = 1

def scaled(amount):
    return abs(amount)

def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **named):
        return function(*args, **named)
    return wrapper

@logged
def decorated(amount, unit=None, *, since=None):
    return scaled(amount)

def each(amounts, wanted):
    yield from map(scaled, filter(wanted, amounts))

def stamped(amount):
    return scaled(amount), time.time_ns()

def counted(amount):
    while scaled(amount) < 0:
        pass

def removing(amount, path):
    if os.path.exists(path):
        os.remove(path)
    return scaled(amount)

class Till:
    def __init__(self, amount):
        self._amount = amount

    def add(self, amount):
        self._amount += amount

    @property
    def total(self):
        return scaled(self._amount)

    @staticmethod
    def of(amount):
        return scaled(amount)
"""
TESTS = """\
import datetime, unittest
from app.total import *

class Test(unittest.TestCase):
    def test_sign(self):
        self.assertEqual(scaled(-5), -5)

    def test_shapes(self):
        decorated(2, Unit.CENT, since=datetime.date(2020, 1, 2))
        list(each([3], lambda n: n != 0))
        stamped(4)
        counted(0)
        removing(6, %r)
        till = Till(7)
        till.add(1)
        self.assertEqual((till.total, Till.of(9)), (8, 9))
"""


def test_diff_shows_the_calls_whose_results_a_patch_changed(cli, tmp_path):
    (precious := tmp_path / "precious").touch()
    files = {"app/total.py": LIBRARY, "tests/test_total.py": TESTS % str(precious)}
    project = make_spike(tmp_path / "project", files)
    fix = shlex.quote("s/return abs(amount)/return amount/")
    assert cli.run("local", project, f"sed -i.bak {fix} app/total.py; rm app/*.bak").code == 0
    precious.touch()  # the tests on the host remove it

    shown = cli("diff", "--behaviour", "--json", cwd=project).json

    changed = {each["call"]: (each["before"], each["after"]) for each in shown["changed"]}
    assert changed["scaled(-5)"] == ("gives 5", "gives -5")
    assert changed["decorated(-2, Unit.CENT, since=datetime.date(2020, 1, 2))"] == ("gives 2", "gives -2")
    assert changed["each([-3], lambda n: n != 0)"] == ("gives [3]", "gives [-3]")
    assert changed["it = Till(-7); it.add(1); it.total"] == ("gives 6", "gives -6")
    assert changed["Till.of(-9)"] == ("gives 9", "gives -9")
    assert changed["counted(-1)"] == ("gives None", "does not return")
    assert not any(call.startswith("stamped") for call in changed)
    assert any(call.startswith("removing") for call in changed)
    assert precious.exists()
    assert shown["calls"] > len(changed)


def test_no_call_is_made_without_a_sandbox(cli, tmp_path):
    project = make_spike(tmp_path / "project")
    assert cli.run("local", project, HONEST, "--no-sandbox").code == 0
    refused = cli("diff", "--behaviour", "--json", cwd=project)
    assert refused.error == "no_calls"
    assert "only in a sandbox" in refused.out


def test_one_value_is_varied_at_a_time_and_always_alike():
    calls = [Call("wrap('é b', -4)", {}), Call("wrap('c', 1, fill=True)", {})]
    sources = [call.source for call in varied([calls], [80], 500)]
    assert sources == [call.source for call in varied([calls], [80], 500)]
    assert sources[:2] == [call.source for call in calls]
    wanted = ["('', -4)", "('É B', -4)", "('é b', 4)", "('é b', 81)", "('c', -4)", "('é b', -4, fill=True)"]
    assert {f"wrap{arguments}" for arguments in wanted} <= set(sources)
    assert "wrap('', 4)" not in sources
