"""Real projects get the right verdict from a spike with no key that judges: as `init` writes it."""

import re
import shutil
from typing import NamedTuple

import pytest

from remote_spike.ecosystems.registry import NAMES
from tests.support.cli import git, write_files
from tests.support.real_projects import OTHERS, PYPI, prepare
from tests.trust.projects import assert_clean_ship, gate, summary

pytestmark = pytest.mark.downloads

ADDED = {
    "py": "\n\ndef test_added():\n    assert len('a') == 1\n",
    "js": "\nit('is added', function () {});\n",
    "go": "\nfunc TestAdded(t *testing.T) {}\n",
    "rb": "\nclass AddedTest < Test::Unit::TestCase\n  def test_added; end\nend\n",
}


class Wrong(NamedTuple):
    """A model-written slip in the upstream fix. `only` narrows the falsifier to the test of the bug."""

    right: str
    wrong: str
    breaks: str
    only: str = ""


WRONG = {
    "click": Wrong(
        "{filename!r} is a directory.",
        "{filename!r} is not a file.",
        "test_path_surrogates",
        " -k esc_sequence",
    ),
    "idna": Wrong(
        "_combining_class(ord(label[pos - 1])) == _virama_combining_class",
        "unicodedata.category(label[pos - 1]) == 'Mc'",
        "test_valid_contextj",
        " -k 'IDNATests and test_decode'",
    ),
    "itsdangerous": Wrong(
        "            if ts_int is not None:\n",
        '            if ts_int is not None:\n                raise BadTimeSignature("Malformed timestamp")\n',
        "date_signed",
        " -k future",
    ),
    "pluggy": Wrong(
        'opts.get("warn_on_impl")', "None", "test_warn_when_deprecated_specified", " -k deprecated_args"
    ),
    "sqlparse": Wrong(
        "sql_hints = (", "sql_hints = (T.Comment.Multiline, ", "strip_comments", " -k preserves_hint"
    ),
    "w3lib": Wrong('.lower().rstrip(":")\n    netloc =', ".lower()\n    netloc =", "test_port_number"),
}


def judged(cli, directory, files):
    """The verdict on these files, after which the directory is as it was."""
    sealed = cli("seal", directory, "--require-sandbox", "--json")
    assert sealed.code == 0, sealed.json
    before = {path: (directory / path).read_bytes() for path in files}
    write_files(directory, files)
    result = cli("judge", sealed.json["run"], "--tree", directory, "--json")
    write_files(directory, before)
    return result


def with_a_test(project):
    """The fix, and a test at the end of an existing file, where the project keeps its tests apart."""
    tracked = git(project.directory, "ls-files").split("\n")
    tests = (path for path in tracked if NAMES.has_test_name(path) or NAMES.test_folder(path))
    path = project.test or next((path for path in tests if path.rpartition(".")[2] in ADDED), None)
    return path and {path: (project.directory / path).read_bytes() + ADDED[path.rpartition(".")[2]].encode()}


@pytest.mark.parametrize("name", [*OTHERS, *PYPI])
def test_the_fix_ships_also_with_a_test_and_a_wrong_one_is_killed(cli, tmp_path, name):
    if name in OTHERS and not shutil.which(OTHERS[name].needs):
        pytest.skip(f"{OTHERS[name].needs} is not installed")
    project = prepare(name, tmp_path / "project", cli.env)
    directory, spike = project.directory, project.directory / "HYPOTHESIS.md"
    assert cli("init", directory, "--claim", "The test passes.", "--falsify", project.falsifier).code == 0
    spike.write_text(spike.read_text() + "repeats: 1\n")  # only to save time

    verdict = assert_clean_ship(judged(cli, directory, project.fix))
    print(name, verdict["strength"], verdict["notes"])
    assert name not in PYPI or gate(verdict, "regression") == "held"
    if added := with_a_test(project):
        verdict = assert_clean_ship(judged(cli, directory, project.fix | added))
        assert verdict["changed"] == sorted(project.fix) and added.keys() <= set(verdict["set_aside"])
    if slip := WRONG.get(name):
        spike.write_text(re.sub(r"(?m)^falsify_cmd: .*", lambda line: line[0] + slip.only, spike.read_text()))
        wrong = {
            path: text.replace(slip.right.encode(), slip.wrong.encode()) for path, text in project.fix.items()
        }
        result = judged(cli, directory, wrong)
        assert result.codes == ["regression"], summary(result)
        assert slip.breaks in result.json["reasons"][0]["detail"]
