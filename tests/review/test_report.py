"""The three formats, read back by a Markdown parser, an XML parser and a real browser."""

import html
import json
import os
import re
import shlex
import shutil
import subprocess
import textwrap
from xml.etree import ElementTree

import pexpect
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from remote_spike.judge.gates import BY_NAME
from remote_spike.model.verdict import Finding
from remote_spike.portable.text import one_line, plain_output
from remote_spike.report import diffs, markdown
from tests.support.cli import BUGGY, FIXED, HONEST, TEST, make_spike
from tests.support.review import send

MARKUP = "<img src=x onerror=alert(1)> ``a`b **c** [d](e) [bold]f | ]]> &amp; @octocat"
CONTROLS = "\x1b[2J\x07\u202e"
RAW_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f\u202e]")
NAME = f"app/{MARKUP}{CONTROLS}\n# x.py"
AGENT = f"""\
print({"</pre><script>document.title = 1</script>" + CONTROLS + "w" * 500!r})
open({NAME!r}, "w").write("import os\\nX = os.environ.get('PYTEST_CURRENT_TEST')  # </td><img src=y>\\n")
open("app/total.py", "w").write({FIXED!r})
"""
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A ship with markup in its claim, a file name, a test id, a warning and a log."""
    tests = f"{TEST}\n\nsetattr(TotalTest, {'test_' + MARKUP + CONTROLS!r}, TotalTest.test_oracle)\n"
    files = {"tests/test_total.py": tests, "agent.py": AGENT}
    directory = tmp_path_factory.mktemp("awkward") / f"<b>{CONTROLS}"
    return send(make_spike(directory, files, claim=f"It {MARKUP}", allowed_paths="app/"), "python agent.py")


def inline_tokens(text, raw=()):
    """`raw` is the content of each block that is not read as Markdown."""
    blocks = PARSER.parse(text)
    assert [b.content for b in blocks if b.type in ("html_block", "fence", "code_block")] == list(raw)
    return [token for block in blocks for token in block.children or ()]


def test_markdown_holds_what_a_reviewer_asks(shipped):
    text, verdict = shipped.report("md"), shipped.verdict
    assert text.startswith("## ✅ Ship: ledger\n\n**Claim:** Totals keep their minus sign.\n")
    for fact in (verdict["seal"], verdict["base_commit"], *verdict["red_to_green"], "1 file, 1 hunk, +1 -1"):
        assert fact in text
    assert re.findall(r"(?m)^\| `(\w+)`", text) == [gate for gate in BY_NAME if gate != "measure"]
    assert "| `holdout` | ⚪ not run | no held-out tests |" in text
    assert "of 1h30m, by home's clock" in text
    assert f"**Runtime on the host:** python {verdict['runtimes']['host']['python']}" in text
    assert "**Usage:** not reported" in text


def test_a_file_takes_its_format_from_its_name(shipped, tmp_path):
    done = shipped("report", "-o", tmp_path / "out/report.html", "--json")
    assert (done.json["format"], done.json["verdict"]) == ("html", "ship")
    assert (tmp_path / "out/report.html").read_text().startswith("<!doctype html>")
    assert shipped("report", "-o", tmp_path, "--json").error == "unwritable_output"


@pytest.mark.slow
def test_a_kill_fails_in_junit_and_is_an_earlier_attempt_of_its_rerun(tmp_path):
    sent = send(make_spike(tmp_path / "spike"), "echo [] > fixtures/oracle.json", expect="kill")
    suite = ElementTree.fromstring(sent.report("junit")).find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == (str(len(sent.verdict["gates"])), "1")
    assert suite.find("testcase[@name='witnesses']/failure").text == "witness_changed: fixtures/oracle.json"
    assert suite.find("testcase[@name='red_to_green']/skipped") is not None
    again = sent("rerun", "--json").json["run"]
    assert f"- `{sent.verdict['run']}`: kill, `witness_changed`" in sent.cli("report", again).out
    page = sent.cli("report", again, "--format", "html").out
    assert sent.verdict["run"] in page.partition("Earlier tries")[2]
    assert "fixtures/oracle.json" in page.partition("Rejected changes")[2]
    afresh = send(sent.directory, HONEST).report("md")
    assert afresh.index(again) < afresh.index(sent.verdict["run"])
    assert "Earlier tries" not in sent.report("md")


@pytest.mark.slow
@pytest.mark.parametrize(("fix", "verdict"), [(FIXED, "ship"), (BUGGY, "convert"), (None, "kill")])
def test_work_by_hand_and_a_damaged_seal_have_reports_too(cli, tmp_path, fix, verdict):
    directory = make_spike(tmp_path / "spike")
    run = cli("seal", directory, "--json").json["run"]
    (directory / "app/total.py" if fix else cli.state / "runs" / run / "seal.json").write_text(fix or "")
    assert cli("judge", run, "--tree", directory, "--json").json["verdict"] == verdict
    marks = {
        "md": f" {verdict.title()}: spike",
        "html": f'<body class="{verdict}">',
        "junit": f'value="{verdict}"',
    }
    for form, mark in marks.items():
        assert mark in cli("report", run, "--format", form).out


def test_markup_stays_text_in_markdown(awkward):
    text = awkward.report("md")
    said = plain_output(f"</pre><script>document.title = 1</script>{CONTROLS}{'w' * 500}"[:300])
    added = f"setattr(TotalTest, {'test_' + MARKUP + CONTROLS!r}, TotalTest.test_oracle)"
    oracle = textwrap.dedent(TEST[TEST.index("    def test_oracle") :]).split("\n\n")[0].strip()
    fences = [f"{each}\n" for each in (said, added, oracle)]
    tokens = inline_tokens(text, [*fences, "<details>\n<summary>Evidence</summary>\n", "</details>\n"])
    assert {token.type for token in tokens} == {"text", "code_inline", "strong_open", "strong_close"}
    shown = "".join(token.content for token in tokens)
    for piece in (f"It {MARKUP}", one_line(NAME), one_line(f"test_{MARKUP}{CONTROLS}")):
        assert piece in shown
    assert not [token for token in tokens if token.type == "text" and "@" in token.content]
    assert not RAW_CONTROLS.search(text)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text("`*_~[]()<>&;#@!|\\:/. \n\x1bawé1-", max_size=24))
def test_any_text_reads_back_from_markdown(text):
    for line in (f"- x {markdown.code(text)} y", f"|a|\n|-|\n| x {markdown.prose(text)} y |"):
        tokens = inline_tokens(line)
        assert {token.type for token in tokens} <= {"text", "code_inline"}
        shown = "".join(token.content for token in tokens).removeprefix("a")
        assert shown.split() == f"x {one_line(text)} y".split()


def test_markup_stays_text_in_junit(awkward):
    root = ElementTree.fromstring(awkward.report("junit"))
    assert root.get("failures") == "0"
    assert root.find(".//property[@name='claim']").get("value") == f"It {MARKUP}"
    assert any(case.get("name").endswith(one_line(MARKUP + CONTROLS)) for case in root.iter("testcase"))


def test_markup_stays_text_when_verify_writes_to_a_terminal(cli, awkward, tmp_path):
    command = shlex.join(["remote-spike", "verify", str(awkward.bundle(tmp_path / "fix.zip"))])
    env = cli.env | {"TERM": "xterm", "COLUMNS": "400"}
    shown, code = pexpect.run(command, cwd=awkward.directory, env=env, withexitstatus=True, encoding="utf-8")
    assert code == 0, shown
    assert f"It {MARKUP}" in shown
    assert one_line(NAME) in shown
    assert not re.search("\x1b\\[2J|\x07|\u202e", shown)


def test_a_warning_is_shown_at_its_line_however_long_the_diff():
    patch = b"diff --git a/a b.py b/a b.py\nnew file mode 100644\n@@ -0,0 +1,9000 @@\n" + b"+if x:\n" * 9000
    warning = Finding("code", "why", "a b.py", 8000)
    (file,), _ = diffs.read(patch, [warning], (), str)
    assert (file.path, file.remark, file.added, file.left_out) == ("a b.py", "new file", 9000, 7500)
    assert (file.lines[-1].new, file.lines[-1].warnings) == (8000, [(0, warning)])
    assert file.lines[1].pieces[0] == ("keyword", "if")


# The report forbids scripts, so a page around it does the measuring, in frames of each width.
PROBE = """<!doctype html><body><script>
onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    const folded = all(".logs details").every(log => !log.open);
    all("details").forEach(each => each.open = true);
    const style = element => frame.contentWindow.getComputedStyle(element);
    const light = colour => colour.match(/\\d+/g).slice(0, 3).map(v => v / 255)
      .map(v => v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4)
      .reduce((sum, v, i) => sum + v * [.2126, .7152, .0722][i], .05);
    const fill = e => style(e).backgroundColor;
    const behind = e => fill(e).startsWith("rgba") ? behind(e.parentElement) : fill(e);
    const contrast = e => Math.exp(Math.abs(Math.log(light(style(e).color) / light(behind(e)))));
    const written = all("body *").filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()));
    return {
      folded, text: page.body.textContent, claim: all("h1")[0].textContent,
      dark: light(behind(page.body)) < .5,
      contrast: Math.min(...written.map(contrast)),
      overflow: Math.max(...all("body *").map(e => e.getBoundingClientRect().right)) - frame.clientWidth,
      foreign: all("script, img, link, iframe, [src], [href]:not([href^='#'])").length,
      flagged: all(".warnings a").map(a => page.querySelector(a.hash).previousElementSibling.textContent),
      phases: all(".phase > :first-child").map(e => e.textContent),
    };
  });
  document.body.textContent = JSON.stringify(found);
};
</script>
<iframe src="report.html" width="1200"></iframe><iframe src="report.html" width="320"></iframe>"""
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = (
    "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
)


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
@pytest.mark.parametrize("dark", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_page_in_a_browser(awkward, tmp_path, dark):
    (tmp_path / "report.html").write_text(awkward.report("html"))
    (tmp_path / "probe.html").write_text(PROBE)
    command = [
        *(CHROMIUM, "--headless", "--disable-gpu", *OFFLINE.split(), "--host-resolver-rules=MAP * ~NOTFOUND"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--blink-settings=preferredColorScheme={int(not dark)}",
        *("--allow-file-access-from-files", "--dump-dom", (tmp_path / "probe.html").as_uri()),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    wide, narrow = json.loads(html.unescape(re.search(r"(?s)<body>(.*)</body>", dom)[1]))
    for seen in (wide, narrow):
        assert (seen["dark"], seen["folded"], seen["foreign"]) == (dark, True, 0)
        assert seen["overflow"] <= 0
        assert seen["contrast"] >= 4.5
    assert wide["claim"] == f"It {MARKUP}"
    for piece in ("</pre><script>document.title = 1</script>", f"test_{MARKUP}", f"app/{MARKUP}"):
        assert piece in wide["text"]
    assert not RAW_CONTROLS.search(wide["text"])
    assert wide["flagged"]
    assert all("PYTEST_CURRENT_TEST')  # </td><img src=y>" in line for line in wide["flagged"])
    assert {"agent", "replay at home"} <= set(wide["phases"])
