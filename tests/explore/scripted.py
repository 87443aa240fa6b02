"""A small project, a scripted agent for `explore`, and the command with every answer as a flag."""

import re
import shlex

from tests.support.cli import commit_all, git, on, write_files

AGENT = "sh agent/main.sh"
CLAIMS = (
    "Sorting dominates the running time.",
    "Empty input raises no exception.",
    "Memory grows linearly with rows.",
    "Unicode names survive a round trip.",
    "The parser accepts trailing commas.",
    "Retries back off exponentially.",
    "Logging halves throughput.",
    "Dates ignore the local zone.",
    "Startup reads configuration twice.",
    "Totals keep their minus sign.",
)
ANSWERS = {
    "focus": "all",
    "count": 3,
    "background": "skip",
    "select": "all",
    "execution": "parallel",
    "approve": "all",
    "commit": "later",
}
MEASURE = "python3 ../../app.py > output/value.txt"
SUMMARY = "echo 'DESIGN_SUMMARY: Vary: the size. Measure: the value. Control: the seed.'"
# Each job copies its prompt to its log, where a test can read it.
_MAIN = """\
cat "$SPIKE_PROMPT_FILE" >&2
script=agent/$SPIKE_ROLE-$SPIKE_INDEX.sh
[ -f "$script" ] || script=agent/$SPIKE_ROLE.sh
. "./$script"
"""


def proposes(claim):
    return f"printf '%s\\n' {shlex.quote(f'HYPOTHESIS: {claim}')} 'REFUTED_IF: The value is below 40.'"


def analysis(verdict):
    return f"print('value |', open('output/value.txt').read().strip())\nprint('VERDICT: {verdict}')\n"


def designs(verdict="Confirmed", run=MEASURE, analyze=None, findings="The method.", then=SUMMARY):
    files = {
        "run.sh": f"#!/bin/sh\n{run}\n",
        "analyze.py": analyze or analysis(verdict),
        "FINDINGS.md": findings,
    }
    writes = (
        f'printf %s {shlex.quote(text)} > "$SPIKE_EXPERIMENT_DIR/{name}"' for name, text in files.items()
    )
    return "\n".join([*writes, then])


def make_project(directory, files=None, **jobs):
    """A committed repository. `scaffold_2=SCRIPT` scripts one job, and `scaffold=SCRIPT` the rest."""
    scripts = {
        "main": _MAIN,
        "context": "echo 'A scripted summary.' > hypotheses/problem-context.md",
        **{f"formulate_{index}": proposes(claim) for index, claim in enumerate(CLAIMS, 1)},
        "scaffold": designs(),
        "document": 'echo "The value was $(cat "$SPIKE_EXPERIMENT_DIR/output/value.txt"). It is scripted."',
        **jobs,
    }
    agent = {f"agent/{name.replace('_', '-')}.sh": f"{script}\n" for name, script in scripts.items()}
    write_files(directory, {"app.py": "print(42)\n", **agent, **(files or {})})
    commit_all(directory)
    git(directory, "config", "user.name", "The User")
    git(directory, "config", "user.email", "user@example.com")
    return directory


def arguments(host, project, *flags, agent=("--agent-cmd", AGENT), **answers):
    """`explore --json` with ANSWERS and these over them; an answer that is None is left out."""
    given = [f"--{name}={value}" for name, value in {**ANSWERS, **answers}.items() if value is not None]
    return ["explore", *on(host), project, *agent, *given, "--json", *flags]


def totals(**counts):
    names = ("generated", "tested", "confirmed", "refuted", "inconclusive", "failed")
    return {**dict.fromkeys(names, 0), **counts}


def folder(project, number):
    (found,) = (project / "hypotheses").glob(f"h{number}-*")
    return found


def findings(project, number):
    return (folder(project, number) / "FINDINGS.md").read_text()


def statuses(project):
    """Each hypothesis's status, by number."""
    return {
        int(re.match(r"h(\d+)", path.parent.name)[1]): re.search(r"(?m)^\W*Status\W+(\w+)", path.read_text())[
            1
        ]
        for path in project.glob("hypotheses/h*/HYPOTHESIS.md")
    }


def catalog(project):
    """The cells of each row after its id, by that id."""
    rows = re.findall(r"(?m)^\| \[?(H\d+)\S* \| (.*) \|$", (project / "hypotheses/README.md").read_text())
    return {name: cells.split(" | ") for name, cells in rows}


def agent_log(cli, job):
    """What the latest job of this name printed, its prompt first."""
    logs = cli.state.glob(f"explorations/*/{job}/agent.log")
    return max(logs, key=lambda log: log.stat().st_mtime_ns).read_text()


def workspaces(host):
    return sorted(host.home.glob(".remote-spike/jobs/*"))
