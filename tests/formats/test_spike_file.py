from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remote_spike.formats.spike_file import joined, load, parse, rendered_keys
from remote_spike.formats.spike_values import parse_duration
from remote_spike.model.errors import SpikeError
from remote_spike.model.spike import Spike

HEAD = "claim: Totals keep their sign.\nfalsify_cmd: pytest -q\n"
PLAIN = HEAD + "max_minutes: 45\nallowed_paths:\n  - app/a.py\n  - app/b.py\n"
SPIKE = Spike("Totals keep their sign.", "pytest -q", "dir", 2700, ("app/a.py", "app/b.py"))
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def read(text):
    return parse(text.encode(), "spike.md", "dir")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_as_editors_save_it(encoding, newline):
    content = PLAIN.replace("Totals", "Café").replace(": ", ":\xa0").replace("\n", newline).encode(encoding)
    assert parse(content, "spike.md", "dir").spike == replace(SPIKE, claim="Café keep their sign.")


@pytest.mark.parametrize("text", [
    f"---\n{PLAIN}---\nbudget: 5\n",
    f"# Hypothesis\n\nSome prose.\n\n```yaml\n{PLAIN}```\n",
    f"# Hypothesis: signs\n\nWhy: refunds.\n{PLAIN}\nNote: none\n<!--\nbudget: 5\n-->\n# repeats: 9\n",
    PLAIN.replace("  - ", "\u2022 ").replace(": ", "\uff1a"),
    PLAIN.replace("  - ", "1. ").replace("app/", ".\\app\\"),
    PLAIN.replace("keep ", "keep\n  ").replace("pytest ", "pytest \\\n"),
    PLAIN.replace("claim: ", "claim: >-\n  ").replace("cmd: ", "cmd: |\n  "),
    PLAIN.replace("45", "45  # short").replace("a.py", "a.py  # bug\n# - old.py").replace("-q", "-q # red"),
    HEAD + "format: 1\nBUDGET: 0.75h\nAllowed-Paths: [./app/a.py, 'app/b.py']\nsetup_cmd:\n",
    PLAIN + "  Note: small\nregression_cmd:\n\nThis is why.\n",
    HEAD + "budget = 45\nallowed_paths: app/{a,b}.py\n",
    "- **Claim:** \u201cTotals keep their sign.\u201d\n- **Falsifier**: `pytest -q` (red)\n- Budget: 45m\n"
    "- Allowed paths: `app/a.py`, `app/b.py`\n- Why: refunds\n",
    "# Hypothesis\n\n## Claim\n\nTotals keep\ntheir sign.\n\n"
    "## Falsifier\n\nRun:\n\n```sh\n$ pytest -q\n```\n"
    "## Budget\n45 minutes\n## Allowed paths\n\n* app/a.py (the bug)\n* app/b.py\n\n## Setup\n- a b\n",
    "| Key | Value |\n|---|---|\n| Claim | Totals keep their sign. |\n| Falsifier | `pytest -q` |\n"
    "| Budget | 45 |\n| Allowed paths | app/a.py<br>app/b.py |\n",
])  # fmt: skip
def test_as_people_type_it(text):
    assert read(text).spike == SPIKE


@pytest.mark.parametrize("command", ['"python" -k "a # b"', "echo ${#x} a#b", "grep '<!-- x -->' f", "A=1 t"])
def test_the_shell_is_kept_whole(command):
    spike = read(f"claim: Issue #42: status: dead\nfalsifier: {command}\n").spike
    assert (spike.claim, spike.falsify_cmd) == ("Issue #42: status: dead", command)


@pytest.mark.parametrize(("line", "mention"), [
    ("alowed_paths: a.py", "allowed_paths"), ("Regression: pytest -q", "regression_cmd"),
    ("## Forbiden paths", "forbidden_paths"), ("timeout: 5", "max_minutes"), ("max_hunks 1", "colon"),
    ("hypothesis: Another.", "claim"), ("budget: 1:30", "1:30"), ("budget: 0", "max_minutes"),
    ("allowed_paths: ../a.py", "../a.py"), ("evidence_path: /etc/r.json", "evidence_path"),
    ("allowed_paths:", "no value"), ("forbidden_paths: tests docs", "commas"), ("repeats: 0", "repeats"),
    ("holdout_cmd: pytest", "holdout_paths"), ("holdout_paths: h/", "holdout_cmd"), ("format: 2", "Upgrade"),
    ("one_hunk: a.py\nmax_hunks: 2", "one_hunk"), ("<!-- open\nmax_hunks: 1", "never closed"),
])  # fmt: skip
def test_doubt_is_refused_with_its_line(line, mention):
    with pytest.raises(SpikeError, match=r"spike\.md, line 3") as refusal:
        read(f"{HEAD}{line}\n")
    assert mention in str(refusal.value)


def test_what_is_not_read_is_listed():
    found = read(f"---\n{HEAD}host: me@box\n---\nWhy: refunds\nmax_hunks: 1\n")
    assert found.ignored == ("host: me@box", "Why: refunds", "max_hunks: 1")
    assert found.spike.max_hunks is None


@pytest.mark.parametrize("item", ["vendor", "vendor/", "`vendor`"])
def test_a_bullet_after_a_blank_line_is_forbidden_too(item):
    found = read(f"{HEAD}**Forbidden paths:** prices.json\n\n* {item}\n")
    assert (found.spike.forbidden_paths, found.ignored) == (("prices.json", item.strip("`")), ())


STRAYS = [
    "* zeta", "zeta", "zeta/", "  zeta", "- zeta (not ours)", "1. zeta, eta", "- zeta files", "`zeta`",
    "- Zeta", "zeta/a.py zeta/b.py", "- [ ] zeta", "pytest -q zeta",
]  # fmt: skip


@pytest.mark.parametrize("key", [
    "forbidden_paths: a.py", "allowed_paths:\n  - a.py", "- Oracle: a.py", "## Forbidden paths\n\n- a.py",
    "regression_cmd: pytest", "## Regression cmd\n```\npytest\n```", "budget: 5", "exclude_paths:",
])  # fmt: skip
def test_what_looks_like_a_value_is_used_refused_or_listed(key):
    for between, line in product(["", "\n", "\n\n<!-- more -->\n", "\nThese matter as well:\n\n"], STRAYS):
        try:
            found = read(f"{HEAD}{key}\n{between}{line}\n")
        except SpikeError as refusal:
            assert "line" in refusal.detail
        else:
            assert "zeta" in f"{found.spike}{found.ignored}".lower(), (between, line)


@pytest.mark.parametrize(("text", "ignored"), [
    (f"{HEAD}oracle: a.json\n```\nb.json\n```\n", ("b.json",)),
    (f"---\n{HEAD}---\nforbidden_paths:\n- vendor\n", ("forbidden_paths:", "- vendor")),
    (f"{HEAD}\n# Falsifier\n\npytest other\n", ("pytest other",)),
    (f"{HEAD}\n## Regression cmd\n\nruff check .\n```\npytest\n```\n", ("ruff check .",)),
    (f"{PLAIN}\nIt is lost, see\napp/a.py\n\n## Notes\n\n- it began in May\n```\nout\n```\n", ()),
])  # fmt: skip
def test_values_that_are_left_over_are_listed_and_prose_is_not(text, ignored):
    assert read(text).ignored == ignored


@pytest.mark.parametrize("claim", ["£5", "→", "€\xa0x", "•ÀÉÎÕÜ", "日本語", "coding: cp1252 é"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_short_file_is_not_guessed_at(claim, encoding, end):
    content = f"claim:{claim}\nfalsifier:t{end}".encode(encoding, "replace")
    wanted = claim.encode(encoding, "replace").decode(encoding).replace("\xa0", " ")
    assert parse(content, "spike.md", "dir").spike.claim == wanted


@pytest.mark.parametrize("content", [HEAD.encode("utf-16")[:-1], HEAD.encode() + b"\x81", b"\x89PNG\r\n\0\0"])
def test_what_is_in_no_known_encoding_is_refused(content):
    with pytest.raises(SpikeError, match="UTF-8"):
        parse(content, "spike.md", "dir")


def test_one_spike_file_of_bounded_size(tmp_path):
    with pytest.raises(SpikeError, match="init"):
        load(tmp_path, 999)
    (tmp_path / "Spike.MD").write_text(HEAD + "ONE HUNK: a.py\n")
    spike = load(tmp_path, 999).spike
    assert (spike.id, spike.allowed_paths, spike.max_hunks) == (tmp_path.name, ("a.py",), 1)
    with pytest.raises(SpikeError, match="spike_file_bytes"):
        load(tmp_path, 10)
    (tmp_path / "HYPOTHESIS-2.md").write_text(HEAD)
    with pytest.raises(SpikeError, match="HYPOTHESIS-2"):
        load(tmp_path, 999)


@pytest.mark.parametrize("text", ["90", "1h30m", "1 hour and 30 minutes", "1,5 h", "5400s", "1h30"])
def test_durations(text):
    assert repr(parse_duration(text)) == "5400"


@seeded
@given(st.data())
def test_a_dropped_letter_never_switches_a_gate_off(data):
    key = data.draw(st.sampled_from(["forbidden_paths", "max_hunks", "regression_cmd", "oracle", "repeats"]))
    at = data.draw(st.sampled_from([at for at, letter in enumerate(key) if letter != "_"]))
    with pytest.raises(SpikeError, match=key):
        read(f"{HEAD}{key[:at]}{key[at + 1 :]}: 2\n")


PIECES = [*"\n\n\n :-#|`\"'[],\\*>", "```", "---", "<!--", "  ", "a.py", "oracle", "setup_cmd", "budget", "1"]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.binary(max_size=3))
def test_any_file_is_read_or_refused(text, tail):
    try:
        assert parse((HEAD + text).encode() + tail, "spike.md", "dir").spike.claim.startswith("Totals")
    except SpikeError as error:
        assert error.code == "bad_spike_file" and error.remedy


@seeded
@given(st.text("ab #:'\"`|\\-*", min_size=1).map(lambda text: f"x{text}".strip()))
def test_rendered_values_read_back(text):
    spike = Spike(text, text, "dir", 45, ("a b", "*.py"))
    assert read(joined(rendered_keys(spike, "45s"))).spike == spike
