"""Gains that real projects made between two releases. A scripted agent copies in the later one's source."""

import shlex
from typing import NamedTuple

import pytest

from tests.support import releases
from tests.support.cli import commit_all
from tests.trust.projects import spike, summary


class Gain(NamedTuple):
    old: str
    new: str
    sources: str
    benchmark: str
    keys: dict


PACKAGING = ("pypi:packaging==25.0", "pypi:packaging==26.0", "src/packaging/*.py")
IN_PACKAGING = {"test_env": "PYTHONPATH=src", "regression_cmd": "python -m pytest -q tests/test_utils.py"}
VERSIONS = 'f"{n % 7}.{n % 100}.{n}"'
GAINS = {
    "packaging filters versions faster": Gain(
        *PACKAGING,
        "from packaging.specifiers import SpecifierSet\n"
        'wanted = SpecifierSet(">=1.5,<6,!=3.3.*")\n'
        f"print(len(list(wanted.filter({VERSIONS} for n in range(15_000)))))\n",
        {"measure_goal": "30% faster", **IN_PACKAGING},
    ),
    "packaging's versions take less memory": Gain(
        *PACKAGING,
        f"from packaging.version import Version\nversions = [Version({VERSIONS}) for n in range(60_000)]\n"
        "print(len(versions), versions[-1])\n",
        {"measure_goal": "25% less memory", **IN_PACKAGING},
    ),
    "idna refuses a run of joiners faster": Gain(
        "pypi:idna==3.6",
        "pypi:idna==3.7",
        "idna/core.py idna/idnadata.py",
        'import idna\ntry:\n    idna.encode("\\u0628" + "\\u200c" * 1500 + "\\u0628")\n'
        'except idna.IDNAError:\n    print("refused")\n',
        {"measure_goal": "2x faster"},
    ),
    "lodash trims faster": Gain(
        "npm:lodash@4.17.20",
        "npm:lodash@4.17.21",
        "trim.js _baseTrim.js _trimmedEndIndex.js",
        "console.log(require('./trim')(` a${' '.repeat(25000)}b `).length);\n",
        {"measure_goal": "2x faster", "measure_cmd": "node bench.js"},
    ),
}


@pytest.mark.downloads
@pytest.mark.parametrize("name", GAINS)
def test_an_upstream_gain_ships(cli, tmp_path, name):
    gain = GAINS[name]
    old, new = releases.unpack(gain.old, tmp_path / "old"), releases.unpack(gain.new, tmp_path / "new")
    keys = {"claim": name, "measure_cmd": "python bench.py", **gain.keys}
    commit_all(spike(old, {keys["measure_cmd"].split()[-1]: gain.benchmark}, **keys))
    agent = f"(cd {shlex.quote(str(new))} && tar cf - {gain.sources}) | tar xf -"
    result = cli.run("local", old, agent)
    assert result.json.get("verdict") == "ship", summary(result)
    assert result.json["measured"]["low"] >= result.json["measured"]["goal"]
