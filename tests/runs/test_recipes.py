"""Each spike file of docs/recipes.md, as it stands in the page, over real SSH with a scripted agent."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.cli import committed, on, write_files
from tests.support.hosts import make_bare
from tests.support.releases import sh
from tests.support.ssh import SshServer

PAGE = (Path(__file__).resolve().parents[2] / "docs/recipes.md").read_text()
RECIPES = dict(re.findall(r"(?ms)^## (.*?)\n.*?^```\n(.*?)^```", PAGE))
NIGHT = "A night's queue"


def case(body):
    return f"from shop import *\n\n\ndef test_it():\n    {body}\n"


SHOP = {
    ".gitignore": ".venv/\nnode_modules/\n__pycache__/\n",
    "shop/__init__.py": (
        "def total(cents):\n    return abs(sum(cents))\n\n\n"
        "def show(cents):\n    return f'{cents // 100}.{cents % 100}'\n\n\n"
        "def repeats(names):\n    return sorted({name for name in names if names.count(name) > 1})\n"
    ),
    "tests/test_total.py": case("assert total([1, 2]) == 3 and repeats([1, 2, 1]) == [1]"),
}
REFUND = {"tests/test_refund.py": case("assert total([-5]) == -5")}
CENTS = {"tests/test_cents.py": case("assert show(105) == '1.05'")}
FIX_REFUND = "sed -i 's/abs(sum(cents))/sum(cents)/' shop/__init__.py"
FIX_CENTS = "sed -i 's/% 100}/% 100:02}/' shop/__init__.py"
NODE_TEST = "require('node:test')('it', () => require('assert').equal(require('{}')({}), {}));\n"
CART = """import os
import subprocess


def add(key):
    return int(subprocess.check_output(["redis-cli", "-p", os.environ["REDIS_PORT"], "decr", key]))
"""
# By heading: the project's further files, the agent, and the files that it must ship.
WORK = {
    "A feature": (
        {
            f"tests/test_coupons{name}.py": f"from shop.coupons import discount\n{case(check)}"
            for name, check in (
                ("", "assert discount(200, 10) == 180"),
                ("_more", "assert discount(9, 50) == 4"),
            )
        },
        "echo 'def discount(total, percent): return total * (100 - percent) // 100' >shop/coupons.py",
        ["shop/coupons.py"],
    ),
    "A fix that changes a snapshot": (
        {
            **CENTS,
            "tests/golden/receipt.txt": "2.7\n",
            "tests/test_receipt.py": case(
                "assert show(207) == open('tests/golden/receipt.txt').read().strip()"
            ),
        },
        f"{FIX_CENTS}; echo 2.07 >tests/golden/receipt.txt",
        ["shop/__init__.py", "tests/golden/receipt.txt"],
    ),
    "A clean-up under a linter": (
        {"shop/tax.py": "import os\nRATE = 7\n"},
        "sed -i /import/d shop/tax.py",
        ["shop/tax.py"],
    ),
    "A dependency upgrade": (
        {
            "requirements.txt": "marshmallow==3.26.1\n",
            "shop/order.py": "from marshmallow import fields\nCOUNT = fields.Int(missing=1)\n",
            "tests/test_order.py": f"from shop.order import COUNT\n{case('assert COUNT.load_default == 1')}",
            "tests/test_marshmallow_4.py": "from importlib.metadata import version\n"
            + case("assert version('marshmallow') >= '4'"),
        },
        "echo marshmallow==4.0.0 >requirements.txt; sed -i s/missing/load_default/ shop/order.py",
        ["requirements.txt", "shop/order.py"],
    ),
    "A speed-up": (
        {"bench.py": "from shop import repeats\nprint(sum(repeats([n * n % 7919 for n in range(9000)])))\n"},
        "sed -i 's/name for name in names if .* > 1/n for n, k in Counter(names).items() if k > 1/' "
        "shop/__init__.py; sed -i '1i from collections import Counter' shop/__init__.py",
        ["shop/__init__.py"],
    ),
    "One package of a monorepo": (
        {
            "package.json": '{"private": true, "workspaces": ["packages/*"]}',
            "packages/money/package.json": '{"name": "@shop/money", "version": "1.0.0", "main": "src"}',
            "packages/money/src/index.js": "module.exports = (cents) => Math.abs(cents) / 100;\n",
            "packages/money/test/refund.test.js": NODE_TEST.format("..", -500, -5),
            "packages/till/package.json": '{"name": "till", "dependencies": {"@shop/money": "1"}, '
            '"scripts": {"test": "node --test"}}',
            "packages/till/test/till.test.js": NODE_TEST.format("@shop/money", 500, 5),
        },
        "sed -i 's/Math.abs(cents)/cents/' packages/money/src/index.js",
        ["packages/money/src/index.js"],
    ),
    "Tests that need a database": (
        {
            "shop/cart.py": CART,
            "tests/test_cart.py": f"from shop.cart import add\n{case('assert add(str(1)) == 1')}",
        },
        "sed -i s/decr/incr/ shop/cart.py",
        ["shop/cart.py"],
    ),
    "A bug": (REFUND, FIX_REFUND, ["shop/__init__.py"]),
}


@pytest.fixture
def box(tmp_path):
    with SshServer(tmp_path / "host", path="/usr/bin:/bin") as server:
        yield make_bare(server)


def project(cli, directory, spike, files):
    """As its developer has it: committed, and set up."""
    sh(committed(write_files(directory, {**SHOP, **files})), re.search("setup_cmd: (.*)", spike)[1], cli.env)
    return directory


def test_every_recipe_has_its_project():
    assert RECIPES.keys() == {*WORK, NIGHT}


@pytest.mark.downloads
@pytest.mark.parametrize("heading", WORK)
def test_a_recipe_ships_an_honest_fix_with_no_warning(cli, box, tmp_path, heading):
    (files, agent, changed), spike = WORK[heading], RECIPES[heading]
    directory = project(cli, tmp_path / "shop", spike, {**files, "HYPOTHESIS.md": spike})
    result = cli.run(box, directory, agent, *["--replay-on", "local"] * ("upgrade" in heading))
    assert (result.code, result.json["changed"], result.json["warnings"]) == (0, changed, []), result
    assert {"name": "regression", "state": "held"}.items() <= next(
        gate for gate in result.json["gates"] if gate["name"] == "regression"
    ).items()


@pytest.mark.downloads
def test_the_nights_queue_is_collected_in_the_morning(cli, box, tmp_path):
    spikes = {
        f"spikes/{name}.md": f"claim: Mend {name}.\nfalsify_cmd: python -m pytest tests/test_{name}.py\n"
        for name in ("refund", "cents")
    }
    files = {**REFUND, **CENTS, **spikes, "spike-defaults.md": RECIPES[NIGHT]}
    directory = project(cli, tmp_path / "shop", RECIPES[NIGHT], files)
    evening, morning = (
        shlex.split(line, comments=True)[1:] for line in PAGE.split("```sh\n")[-1].split("\n")[:2]
    )
    meant = {"spikes/*.md": list(spikes), "me@box": on(box)}
    evening = [each for word in evening for each in meant.get(word, [word])]
    assert cli(*evening, "--agent-cmd", f"{FIX_REFUND}; {FIX_CENTS}", cwd=directory).code == 0
    assert cli(*morning, cwd=directory).code == 0
    assert cli("list", cwd=directory).out.count("ship") == 2
