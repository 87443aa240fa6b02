import shlex

import pytest

from remote_spike.formats import spike_file
from remote_spike.formats.spike_prose import prose
from remote_spike.model.seal import Seal, Withheld
from remote_spike.model.spike import Spike
from remote_spike.portable.changes import Entry
from remote_spike.trial.briefing import prose_of
from tests.support.cli import HONEST, make_spike

KEYS = "claim: It adds.\nfalsify_cmd: pytest\n"
TOKEN = "ghp_" + "a1B2c3D4" * 4


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            spike_file.joined(
                spike_file.rendered_keys(Spike("It adds.", "pytest", "dir", setup_cmd="make\nmake all"))
            ),
            "",
        ),
        (f"---\n{KEYS}---\n\nStart in `add`.\n", "Start in `add`."),
        (f"# Title\n\n{KEYS}allowed_paths:\n  - src/\n\n## Why\n\nIt wraps.\n", "## Why\n\nIt wraps."),
        (
            f"{KEYS}\nLike so:\n```\n# sum\nadd(1, 2)\n```\n<!-- private -->\n",
            "Like so:\n\n    # sum\n    add(1, 2)",
        ),
    ],
)
def test_the_prose_is_what_is_neither_key_nor_comment(text, expected):
    assert prose(text.encode()) == expected


def test_the_prose_says_nothing_of_held_out_tests():
    text = f"{KEYS}\nStart in add.\nSee checks/deep.py for more.\nThe held-out tests try -1.\n".encode()
    spike = spike_file.parse(text, "spike.md", "x").spike
    file, hidden = Entry("spike.md", "file", 0, ""), Entry("checks/deep.py", "file", 0, "")
    seal = Seal(spike, file.path, (file,), (hidden,), (Withheld(hidden.path, "holdout"),))
    assert prose_of(seal, lambda _: text) == "Start in add."


@pytest.mark.slow
def test_a_continued_run_starts_from_the_patch_alone_and_shows_its_hints(cli, tmp_path):
    spike, prompt = make_spike(tmp_path / "spike", allowed_paths="app/"), tmp_path / "prompt"
    with (spike / "HYPOTHESIS.md").open("a") as file:
        file.write("\nRefunds are negative, and $cents are whole.\n")
    half = "echo 'HALF = 1' > app/half.py; rm app/other.py; echo [] > fixtures/oracle.json; echo x > setup.c"
    first = cli.run("local", spike, half).json
    rest = f"cp $SPIKE_PROMPT_FILE {shlex.quote(str(prompt))}; grep -q 350 fixtures/oracle.json && {HONEST}"
    hint = f"Drop the <b>abs</b>; log in with {TOKEN}"

    second = cli("rerun", "--continue", "--hint", hint, "--agent-cmd", rest, "--json", cwd=spike).json

    assert (first["verdict"], second["verdict"], second["seal"]) == ("kill", "ship", first["seal"])
    assert second["changed"] == ["app/half.py", "app/other.py", "app/total.py"]
    assert (second["hints"], second["continued_from"]) == ([hint], first["run"])
    assert second["total_seconds"] == pytest.approx(first["elapsed_seconds"] + second["elapsed_seconds"])
    for words in (hint, "Refunds are negative, and $cents are whole.", "continuing an earlier try"):
        assert words in prompt.read_text()
    report = cli("report", cwd=spike).out
    assert ("&lt;b&gt;abs" in report, "over 2 tries" in report, TOKEN in report) == (True, True, False)


@pytest.mark.slow
def test_hints_carry_over_and_the_patch_only_when_asked(cli, tmp_path):
    spike = make_spike(tmp_path / "spike")
    idle = cli.run("local", spike, "true").json["run"]
    assert cli("rerun", idle, "--continue", "--json").error == "no_patch"
    assert cli("rerun", idle, "--hint", " ", "--json").error == "usage"
    assert cli("rerun", idle, "--hint", "x" * 10_001, "--json").error == "usage"

    cli("rerun", "--hint", "One.", "--agent-cmd", "echo '# half' >> app/total.py", cwd=spike)
    locked_out = cli("rerun", "--continue", "--agent-cmd", "echo Not logged in; exit 1", "--json", cwd=spike)
    assert locked_out.codes == ["agent_unavailable"]
    afresh = cli("rerun", "--hint", "Two.", "--agent-cmd", "true", "--json", cwd=spike).json
    assert (afresh["hints"], afresh["changed"], len(afresh["earlier_tries"])) == (["One.", "Two."], [], 3)
