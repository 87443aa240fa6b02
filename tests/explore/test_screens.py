"""The six screens through a real pseudo-terminal, over real SSH."""

import json
import re

import pexpect
import pyte
import pytest

from tests.explore import scripted
from tests.explore.scripted import AGENT, CLAIMS, designs, make_project, proposes, statuses, totals
from tests.support.cli import COMMAND, git, on, write_files

UP, DOWN, RIGHT, LEFT, ENTER, CLEAR = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D", "\r", "\x15"
EARLIER = {"hypotheses/h4-old/HYPOTHESIS.md": "# Old\n\n**Status**: pending\n\n**Claim:** Caches help.\n"}


class Terminal:
    def __init__(self, cli, command, cwd):
        environment = {**cli.env, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        self.child = pexpect.spawn(
            command[0],
            list(map(str, command[1:])),
            cwd=cwd,
            env=environment,
            dimensions=(50, 120),
            timeout=90,
        )
        self.child.delaybeforesend = None
        self._raw = b""
        self._screen = pyte.Screen(120, 50)
        self._stream = pyte.ByteStream(self._screen)

    def see(self, text):
        """On the rendered screen, since a redraw sends only the cells that changed."""
        while not any(text in line for line in self._screen.display):
            data = self.child.read_nonblocking(65536, self.child.timeout)
            self._raw += data
            self._stream.feed(data)

    def press(self, *keys):
        self.child.send("".join(keys))

    def finish(self):
        self.child.expect(pexpect.EOF)
        self._raw += self.child.before
        self.child.close()
        return self.child.exitstatus

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", "", self._raw.decode(errors="replace"))


@pytest.fixture
def terminal(cli, host):
    opened = []

    def start(cwd, *flags, prefix=()):
        opened.append(
            Terminal(cli, [*prefix, COMMAND, "explore", *on(host), "--agent-cmd", AGENT, *flags], cwd)
        )
        return opened[-1]

    yield start
    for each in opened:
        each.child.close(force=True)


def test_all_six_screens(cli, host, terminal, tmp_path):
    project = make_project(
        tmp_path / "project",
        {**EARLIER, "research.md": "# Background\n\n# Aims\n\nNot background.\n"},
        context="find .spike-background -type f | sort",
        formulate_3=proposes(CLAIMS[0].upper()),
        scaffold_2=designs("Refuted"),
        scaffold_3=designs("Inconclusive"),
    )
    empty = write_files(tmp_path / "empty", {"notes.txt": "No code."})
    other = write_files(tmp_path / "other", {"lib.py": "", ".env": "KEY=1", ".gitignore": "*.o", "a.o": ""})
    before, screen = scripted.workspaces(host), terminal(empty)

    screen.see("This directory (Recommended)")
    screen.press(ENTER)
    screen.see("There are no source files")
    screen.press(DOWN, "/nowhere", ENTER)
    screen.see("is not a directory")
    screen.press(CLEAR, str(project), ENTER)
    screen.see("Correctness")
    screen.press(DOWN, ENTER, ENTER)
    screen.see("Web search")
    screen.press(LEFT, LEFT, DOWN, DOWN, "the parser", RIGHT, RIGHT, DOWN, str(other), ENTER)

    screen.see("Which should be tested?")
    screen.press("a", "a", ENTER)
    screen.see("Select at least one")
    screen.see("[ ] All of them")
    screen.press(UP, " ")
    screen.see("[x] All of them")
    screen.press(ENTER, DOWN, ENTER)

    screen.see("Which experiments may run?")
    screen.press("r")
    screen.see("python3 ../../app.py")
    screen.press("q")
    screen.see("Which experiments may run?")
    script = scripted.folder(project, 4) / "analyze.py"
    script.write_text(f"print('edited before approval')\n{script.read_text()}")
    screen.press(UP, UP, " ", ENTER)

    screen.see("Commit all (Recommended)")
    screen.press(DOWN, ENTER)
    assert screen.finish() == 0, screen.text

    assert re.findall(r"\[(\d)/6\]", screen.text) == list("123456")
    assert re.findall(r"(?m)^  ([A-Z]\w+) +(\d)\r", screen.text)[-6:] == [
        (name.capitalize(), str(count))
        for name, count in totals(generated=2, tested=2, confirmed=1, refuted=1).items()
    ]
    assert "section of research.md" not in screen.text
    assert screen.text.index("lib.py") < screen.text.index("Summary")
    assert (project / "hypotheses/problem-context.md").read_text().split() == [
        ".spike-background/1-other/.gitignore",
        ".spike-background/1-other/lib.py",
    ]
    assert "the component the parser" in scripted.agent_log(cli, "formulate-1")
    assert statuses(project) == {4: "Confirmed", 5: "Refuted", 6: "Pending"}
    assert "edited before approval" in scripted.findings(project, 4)
    assert git(project, "status", "--short").split() == [
        "??",
        f"hypotheses/{scripted.folder(project, 6).name}/",
    ]
    assert scripted.workspaces(host) == before


@pytest.mark.slow
def test_enter_takes_each_default_but_not_while_a_dashboard_runs(terminal, tmp_path):
    files = {"research.md": "# Background\nKnown."}
    project = make_project(tmp_path / "project", files, scaffold=f"sleep 1\n{designs()}")
    screen = terminal(project, "--count", "1")
    screen.see("Which project?")
    screen.press(ENTER * 3)
    screen.see("research.md (Recommended)")
    screen.press(ENTER)
    screen.see("Which should be tested?")
    screen.press(ENTER * 2)
    screen.see("Running")
    screen.press(ENTER * 3)
    screen.see("Which experiments may run?")
    screen.press(" ", ENTER)
    screen.see("Commit the results?")
    screen.press(ENTER)
    assert screen.finish() == 0
    assert statuses(project) == {1: "Pending"}
    assert git(project, "status", "--short") == ""


@pytest.mark.slow
def test_flags_answer_on_a_terminal_too_and_json_stays_alone_on_stdout(terminal, tmp_path):
    project, out = make_project(tmp_path / "project"), tmp_path / "out.json"
    flags = [
        f"--{name}={value}" for name, value in {**scripted.ANSWERS, "count": 1}.items() if name != "commit"
    ]
    screen = terminal(project, *flags, "--json", prefix=["sh", "-c", f'exec "$@" > {out}', "sh"])
    screen.see("Commit the results?")
    screen.press(UP, ENTER)
    assert screen.finish() == 0
    assert re.findall(r"\[(\d)/6\]", screen.text) == list("123456")
    assert json.loads(out.read_text()) == totals(generated=1, tested=1, confirmed=1)


@pytest.mark.slow
def test_ctrl_c_at_a_question_keeps_what_was_generated(terminal, tmp_path):
    project = make_project(tmp_path / "project")
    screen = terminal(project, "--focus=all", "--count=2", "--background=skip")
    screen.see("Which should be tested?")
    screen.press("\x03")
    assert screen.finish() == 130
    assert statuses(project) == {1: "Pending", 2: "Pending"}


@pytest.mark.slow
def test_a_comma_inside_a_url_separates_nothing(terminal, tmp_path):
    project = make_project(tmp_path / "project")
    screen = terminal(project, "--focus=all", "--background=https://example.com/a,b,paper:On caches")
    screen.see("Which project?")
    screen.press(ENTER * 4)
    screen.see("https://example.com/a,b; On caches")
    screen.see("Which should be tested?")
    screen.press("\x03")
    assert screen.finish() == 130
