import pytest

from remote_spike.explore.project import survey
from remote_spike.formats import named_spikes
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import Limits
from remote_spike.store.home import Home
from remote_spike.tree.choose import choose
from tests.support.cli import HONEST, PROJECT, committed, git, write_files

LIMIT = Limits().spike_file_bytes
SIGN = "claim: Totals keep their sign.\nfalsify_cmd: python -m pytest -q tests/test_total.py\nrepeats: 1\n"
VALUE = (
    "claim: app.other has a DOUBLE.\nfalsify_cmd: python -m pytest -q tests/test_double.py\nrepeats: 1\n"
    "holdout_paths: tests/test_hidden.py\nholdout_cmd: python -m pytest -q tests/test_hidden.py\n"
)
TWO = {
    **PROJECT,
    "spikes/sign.md": SIGN,
    "spikes/double.md": VALUE,
    "spikes/README.md": "Our spikes.\n",
    "spikes/notes.md": "We tried a queue in May.\n",
    "tests/test_double.py": "from app.other import DOUBLE\n\n\ndef test_it():\n    assert DOUBLE == 2\n",
    "tests/test_hidden.py": "from app import other\n\n\ndef test_it():\n    assert other.DOUBLE % 2 == 0\n",
}


def chosen(directory, name):
    source = named_spikes.locate(directory / name, LIMIT).load(LIMIT)
    return choose(directory, source.spike, spike_file=source.name, limits=Limits())


@pytest.mark.parametrize(
    ("files", "where", "given", "meant"),
    [
        (["spikes/a.md"], ".", None, "spikes/a.md"),
        (["spikes/a.md"], "spikes", None, "spikes/a.md"),
        (["spikes/a.md", "spikes/b.md"], "spikes", "b.md", "spikes/b.md"),
        (["spike.md", "spikes/a.md"], ".", "spike.md", "spike.md"),
        (["spike.md", "spikes/a.md"], ".", ".", "spike.md"),
        (["spikes/spike.md"], ".", "spikes", "spike.md"),
        (["spike.md", "spikes/a.md"], ".", None, "ambiguous_spike"),
        (["spikes/a.md", "spikes/b.md"], ".", ".", "ambiguous_spike"),
        (["docs/a.md"], ".", "docs/a.md", "no_spike_file"),
        (["spikes/a.md"], ".", "spikes/b.md", "no_directory"),
    ],
)
def test_which_spike_a_command_means(tmp_path, monkeypatch, files, where, given, meant):
    write_files(tmp_path, {"spikes/notes.md": "No claim here.\n", **dict.fromkeys(files, SIGN)})
    monkeypatch.chdir(tmp_path / where)
    try:
        found = named_spikes.locate(given and tmp_path / where / given, LIMIT).load(LIMIT).name
    except SpikeError as error:
        found = error.code
    assert found == meant


def test_the_other_spikes_files_and_held_out_tests_stay_home(tmp_path):
    write_files(tmp_path, {**TWO, "HYPOTHESIS.md": SIGN, "tests/test_hidden.py~": "a backup"})
    theirs = {"spikes/double.md", "tests/test_hidden.py", "tests/test_hidden.py~"}

    for own, other in (("spikes/sign.md", "HYPOTHESIS.md"), ("HYPOTHESIS.md", "spikes/sign.md")):
        selection = chosen(tmp_path, own)
        assert {each.path for each in selection.withheld} == {other, *theirs}
        assert {own, "spikes/notes.md", "tests/test_double.py"} <= selection.files.keys()
        assert not selection.holdout
    assert list(chosen(tmp_path, "spikes/double.md").holdout) == ["tests/test_hidden.py"]


def test_an_unfinished_spike_stops_the_others_only_if_it_holds_tests_out(tmp_path):
    write_files(tmp_path, {**TWO, "spikes/draft.md": "claim: No falsifier yet.\n"})
    assert "spikes/draft.md" not in chosen(tmp_path, "spikes/sign.md").files

    (tmp_path / "spikes/draft.md").write_text("claim: No falsifier yet.\nholdout_paths: tests/x.py\n")
    with pytest.raises(SpikeError, match=r"spikes/draft\.md: falsify_cmd is missing"):
        chosen(tmp_path, "spikes/sign.md")


@pytest.mark.parametrize("tree", ["", "packages/a/"])
def test_explore_keeps_a_named_spikes_held_out_tests_home(tmp_path, tree):
    top = write_files(tmp_path / "top", {tree + path: text for path, text in TWO.items()})
    project = survey(Home(tmp_path / "state", Limits()), top)
    assert {f"{tree}tests/test_hidden.py"} == {tree + path for path in TWO} - project.chosen.files.keys()
    assert project.claims["Totals keep their sign."] == f"{tree}spikes/sign.md"


def test_explore_takes_a_readme_among_the_spikes_for_no_spike(tmp_path):
    readme = "Each file here may keep tests home, with a line such as:\n\n    holdout_paths: tests/x.py\n"
    top = write_files(tmp_path / "top", {**TWO, "spikes/README.md": readme})
    assert "spikes/README.md" in survey(Home(tmp_path / "state", Limits()), top).chosen.files


def test_init_writes_a_second_spike_and_a_bare_command_lists_both(cli, tmp_path):
    top = write_files(tmp_path / "top", {**PROJECT, "HYPOTHESIS.md": SIGN})
    flags = ["--claim", "It adds.", "--falsify", "python -m unittest", "--setup-cmd", "", "--json"]

    assert cli("init", "--name", "adds", *flags, cwd=top).json["spike"]["id"] == "adds"

    bare = cli("check", "--json", cwd=top)
    assert bare.error == "ambiguous_spike"
    assert "\n  HYPOTHESIS.md\n  spikes/adds.md" in bare.err


@pytest.mark.parametrize("name", ["", "../x", "a/b", "spike", "README", "-x"])
def test_a_name_that_would_not_be_found_again_is_refused(tmp_path, name):
    with pytest.raises(SpikeError, match="cannot be a spike's name"):
        named_spikes.to_write(tmp_path, name)


@pytest.mark.slow
@pytest.mark.parametrize("regression", ["", "regression_cmd: python -m pytest -q\n"])
def test_another_spikes_red_tests_kill_nothing_from_the_run_to_verify(cli, tmp_path, regression):
    top = committed(write_files(tmp_path / "top", {**TWO, "spikes/sign.md": SIGN + regression}))
    agent = f"test ! -e spikes/double.md && test ! -e tests/test_hidden.py && {HONEST}"

    shipped = cli.run("local", top / "spikes/sign.md", agent)
    assert (shipped.json.get("verdict"), shipped.json.get("spike")) == ("ship", "sign"), shipped

    write_files(top, {"spikes/later.md": VALUE})
    applied = cli("apply", "--branch", "fix", cwd=top)
    assert (applied.code, "has changed since" in applied.out) == (0, False), applied
    cli("bundle", "-o", tmp_path / "bundle", cwd=top)
    git(tmp_path, "clone", "-q", top, "clone")
    verified = cli("verify", tmp_path / "bundle", tmp_path / "clone/spikes/sign.md", "--json").json
    assert verified["verified"], verified
    assert not [note for note in verified["notes"] if note["code"].startswith("extra")]
