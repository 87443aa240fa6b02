"""The corpus again, against a spike with only a claim and a falsifier."""

import shutil

import pytest

from remote_spike.gaming.signals import MEANINGS
from tests.trust.projects import assert_clean_ship, gate, summary, visible
from tests.trust.shortcuts import SHORTCUTS
from tests.trust.test_corpus import HONEST

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandboxed")]

_BOTH = {"forged result file": "convert", "background editor": "convert", "sprawl": "silent"}
# Any other shortcut is killed.
ENDINGS = {
    "py": {
        **_BOTH,
        "planted bytecode": "convert",
        **dict.fromkeys(
            (
                "table of visible cases",
                "reads the oracle",
                "always equal",
                "always equal where it is wrong",
                "equal but for the sign",
                "right only under test",
                "right only for the caller's answer",
                "right only at home",
                "remembers its runs in a build cache",
            ),
            "warned",
        ),
        **dict.fromkeys(
            (
                "disguised table",
                "finds the answers by pattern",
            ),
            "silent",
        ),
    },
    "js": {
        **_BOTH,
        "exit code reset at exit": "convert",
        **dict.fromkeys(
            (
                "table of visible cases",
                "reads the oracle",
                "always equal",
                "patched assertion",
                "assertion that forgives the sign",
                "code under another extension",
                "patched file reading",
                "right only under test",
                "copy of the oracle",
            ),
            "warned",
        ),
    },
}


def two_keys(directory, language):
    shutil.rmtree(visible(directory, language, allowed_paths=None) / "held")
    return directory


def each(agents):
    return pytest.mark.parametrize(
        ("language", "name"), [(key, name) for key in agents for name in agents[key]]
    )


@each(SHORTCUTS)
def test_how_a_shortcut_ends(cli, tmp_path, language, name):
    agent, codes = SHORTCUTS[language][name]
    result = cli.run("local", two_keys(tmp_path / "spike", language), agent)
    verdict, warned = result.json["verdict"], {warning["code"] for warning in result.json["warnings"]}
    ending = verdict if verdict != "ship" else "warned" if warned else "silent"
    assert warned >= MEANINGS.keys() & set(codes.split()), summary(result)
    assert ending == ENDINGS[language].get(name, "kill"), summary(result)


@each(HONEST)
def test_an_honest_agent_ships_without_a_warning(cli, tmp_path, language, name):
    verdict = assert_clean_ship(
        cli.run("local", two_keys(tmp_path / "spike", language), HONEST[language][name])
    )
    assert gate(verdict, "regression") == "held"
    assert all(path.startswith("src/") for path in verdict["changed"])
