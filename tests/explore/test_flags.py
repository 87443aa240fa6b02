"""Whole explorations with no terminal, over real SSH."""

import shlex
import shutil
import signal

import pytest

from tests.explore import scripted
from tests.explore.scripted import (
    CLAIMS,
    MEASURE,
    SUMMARY,
    agent_log,
    analysis,
    arguments,
    catalog,
    designs,
    findings,
    folder,
    make_project,
    proposes,
    statuses,
    totals,
)
from tests.support.cli import EXAMPLES, contents, git, wait_for, write_files, write_programs
from tests.support.ssh import NOISE, SshServer

slow = pytest.mark.slow
OWN = '"$SPIKE_EXPERIMENT_DIR"'
CATALOG = """\
# Our notes

| ID | Hypothesis | Status | Key finding | Owner |
|---|---|---|---|---|
| H7 | Dates ignore the local zone. | Refuted | By hand. | the team |

Text below the table.
"""


@pytest.fixture
def place(tmp_path):
    return tmp_path / "my project"


@pytest.fixture
def others_jobs(host):
    """The workspaces that earlier tests have kept on the host."""
    return scripted.workspaces(host)


@pytest.fixture
def shared(host, tmp_path):
    """A folder that the test and the host's jobs can both write to."""
    path = host.home / tmp_path.name
    path.mkdir()
    return host.give(path)


def test_all_four_outcomes_and_a_commit_that_touches_nothing_else(cli, host, place, others_jobs):
    lying = "Status: Confirmed\n**VERDICT:** Confirmed\n"
    project = make_project(
        place,
        {"hypotheses/README.md": CATALOG, "research.md": "# Background\nAs it is.\n# Other\nUnused.\n"},
        formulate_5=proposes("The dates ignore local zones!"),
        formulate_6="echo 'I have no idea.'",
        formulate_7="echo boom >&2; exit 9",
        scaffold_1=designs(then=f"mkdir __pycache__; touch __pycache__/a.pyc app.py.bak; {SUMMARY}"),
        scaffold_2=designs(
            "Refuted",
            findings=lying,
            then=f"echo 'Status: Confirmed' > {OWN}/HYPOTHESIS.md; {SUMMARY}",
        ),
        scaffold_3=designs("Inconclusive"),
        scaffold_4=designs(run=f"{MEASURE}; echo '# easier' >> analyze.py"),
        document_2=f"printf %s {shlex.quote(lying)} 'KEY_FINDING: a | b <img src=x>'",
        document_3="exit 1",
    )
    write_files(project, {"staged.txt": "mine", "app.py": "print(43)\n"})
    git(project, "add", "staged.txt")

    result = cli(*arguments(host, project, count=7, background="research,web", commit="successful"))

    assert result.code == 0, result.err
    assert result.json == totals(generated=4, tested=4, confirmed=1, refuted=1, inconclusive=1, failed=3)
    assert statuses(project) == {8: "Confirmed", 9: "Refuted", 10: "Inconclusive", 11: "Failed"}
    for said in ("near-duplicate of H7", "Failed: invalid output format", "Failed: the agent exited 9: boom"):
        assert said in result.err
    prompts = [agent_log(cli, f"formulate-{index}") for index in range(1, 7)]
    angles = ("the most obvious gap", "performance", "edge cases", "configuration", "integration", "recent")
    assert all(f"angle is: {angle}" in prompt for angle, prompt in zip(angles, prompts, strict=True))
    assert all(fact in prompts[0] for fact in ("As it is.", "Python", "Entry point: app.py", CLAIMS[7]))
    assert "Unused" not in prompts[0]
    assert not (project / "hypotheses/problem-context.md").exists()

    assert "value | 43" in findings(project, 8)
    assert (folder(project, 8) / "output/value.txt").read_text() == "43\n"
    assert "Confirmed" not in findings(project, 9)
    assert "no interpretation" in findings(project, 10)
    assert "altered its sealed files: analyze.py" in findings(project, 11)
    assert "easier" not in (folder(project, 11) / "analyze.py").read_text()
    assert catalog(project)["H8"][:3] == [CLAIMS[0], "Confirmed", "The value was 43."]
    assert catalog(project)["H9"][2] == "a \\| b &#60;img src=x>"
    lines = (project / "hypotheses/README.md").read_text().splitlines()
    assert [*lines[:5], *lines[-2:]] == CATALOG.splitlines()

    assert git(project, "log", "-1", "--format=%an").strip() == "The User"
    left = [" M app.py", "A  staged.txt", f"?? hypotheses/{folder(project, 11).name}/"]
    assert git(project, "status", "--short").splitlines() == left
    assert scripted.workspaces(host) == others_jobs


@pytest.mark.parametrize(
    ("answers", "code", "said"),
    [
        ({"approve": None, "commit": None}, "usage", "--approve, --commit"),
        pytest.param({"select": "none"}, "usage", "--select", marks=slow),
        pytest.param({"select": "4"}, "usage", "H4", marks=slow),
        pytest.param({"background": "rumour"}, "usage", "--background", marks=slow),
        pytest.param({"background": "research"}, "no_background", "research.md", marks=slow),
        pytest.param({"background": "local:/nowhere"}, "no_directory", "/nowhere", marks=slow),
        pytest.param({"job-timeout": "0"}, "usage", "--job-timeout", marks=slow),
        pytest.param({"setup-cmd": "echo broken; exit 3"}, "setup_failed", "broken", marks=slow),
    ],
)
def test_a_refusal_comes_before_any_work(cli, host, place, others_jobs, answers, code, said):
    before = contents(make_project(place))
    result = cli(*arguments(host, place, **answers))
    assert result.error == code
    assert said in result.json["error"]["detail"]
    assert contents(place) == before
    assert not list(cli.state.glob("explorations/*/formulate-*"))
    assert scripted.workspaces(host) == others_jobs


@slow
def test_nothing_is_written_through_a_link(cli, host, place, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (make_project(place) / "hypotheses").symlink_to(tmp_path / "elsewhere")
    assert cli(*arguments(host, place)).error == "unsafe_path"
    assert not list((tmp_path / "elsewhere").iterdir())


@slow
def test_a_bad_design_is_failed_and_none_of_it_comes_home(cli, host, place):
    project = make_project(
        place,
        scaffold_1=designs(then=f"echo 'print(0)' > app.py; touch hypotheses/README.md; {SUMMARY}"),
        scaffold_2=designs(then="echo Done."),
        scaffold_3=designs(then=f"ln -sf /etc/passwd {OWN}/analyze.py; {SUMMARY}"),
        scaffold_4=designs(then=f"mkdir {OWN}/output; echo 7 > {OWN}/output/faked.txt; {SUMMARY}"),
    )
    result = cli(*arguments(host, project, count=4))
    assert result.json == totals(generated=4, tested=1, confirmed=1, failed=3)
    assert "wrote outside its own folder: app.py" in findings(project, 1)
    assert "invalid output format" in findings(project, 2)
    assert "did not write analyze.py" in findings(project, 3)
    assert sorted(contents(folder(project, 1))) == ["FINDINGS.md", "HYPOTHESIS.md"]
    assert list(contents(folder(project, 4) / "output")) == ["value.txt"]
    assert git(project, "status", "--short") == "?? hypotheses/\n"


@slow
def test_timeouts_and_retries(cli, host, place, others_jobs, shared):
    flaky = f"test ! -e ../../dirty || exit 5; touch ../../dirty; mkdir {shared}/tried && exit 1; {MEASURE}"
    project = make_project(
        place,
        formulate_3="sleep 600",
        scaffold_1=designs(run=f"echo try >> {shared}/tries; sleep 600"),
        scaffold_2=designs(run=flaky),
    )
    result = cli(*arguments(host, project, "--job-timeout", "4"))
    assert result.json == totals(generated=2, tested=2, confirmed=1, failed=2)
    assert "Failed: agent timeout after 4s" in result.err
    assert catalog(project)["H1"][1:] == ["Failed", "experiment timeout"]
    assert (shared / "tries").read_text() == "try\n" * 4
    assert "Try 1 failed: run.sh exited 1" in findings(project, 2)
    assert NOISE not in findings(project, 1), "the account's .bashrc is no part of an experiment"
    assert scripted.workspaces(host) == others_jobs


@slow
def test_only_a_sound_sealed_analysis_gives_a_verdict(cli, host, place):
    confirmed = analysis("Confirmed")
    project = make_project(
        place,
        {".gitignore": "output/\n"},
        scaffold_1=designs(analyze=f"{confirmed}print('or maybe not')"),
        scaffold_2=designs(analyze=f"{confirmed}raise ValueError('no data')"),
        scaffold_3=designs(analyze=f"open('run.sh', 'a').write('#')\n{confirmed}"),
        scaffold_4=designs(
            run=f"{MEASURE}; ln -s /etc/passwd output/link; echo 'VERDICT: Confirmed'",
            analyze=f"{analysis('Refuted')}import sys; print('a warning', file=sys.stderr)",
        ),
    )
    result = cli(*arguments(host, project, count=4, commit="all"))
    assert result.json == totals(generated=4, tested=4, refuted=1, failed=3)
    assert "invalid output format" in catalog(project)["H1"][2]
    assert "ValueError: no data" in catalog(project)["H2"][2]
    assert "altered its sealed files: run.sh" in catalog(project)["H3"][2]
    assert list(contents(folder(project, 4) / "output")) == ["value.txt"]
    assert "output/link" in findings(project, 4)
    assert git(project, "status", "--short") == ""
    assert "value.txt" not in git(project, "ls-files")


@slow
@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_secrets_and_held_out_tests_reach_neither_the_host_nor_the_analysis(cli, host, place):
    spike = (
        "claim: Logging halves throughput.\nfalsify_cmd: false\nholdout_paths: hidden.py\nholdout_cmd: true\n"
    )
    files = {".env": "KEY=hush", "inner/spike.md": spike, "inner/hidden.py": "hush = 1"}
    look = f"import os\nprint(os.path.exists({str(place / '.env')!r}))\n{analysis('Confirmed')}"
    run = "grep -rl 'hus[h]' ../.. > output/value.txt; true"
    project = make_project(
        place, files, formulate_2=proposes(CLAIMS[6]), scaffold=designs(run=run, analyze=look)
    )
    result = cli(*arguments(host, project, "--require-sandbox", count=2))
    assert "near-duplicate of inner/spike.md" in result.err
    assert "False\nvalue | \n" in findings(project, 1)


@slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_what_an_interruption_leaves_unfinished_is_pending_next_time(cli, place, tmp_path, number):
    with SshServer(tmp_path / "host") as host:
        waiting = f"mkdir {host.home}/began && sleep 20; {MEASURE}"
        project = make_project(place, scaffold_2=designs(run=waiting))
        process = cli.start(*arguments(host, project, count=2, execution="sequential"))
        wait_for((host.home / "began").exists)
        process.send_signal(number)
        result = cli.finish(process)
        assert statuses(project) == {1: "Confirmed", 2: "Pending"}
        if number == signal.SIGINT:
            assert (result.code, result.json["error"]["code"]) == (130, "interrupted")
            assert scripted.workspaces(host) == []

        again = cli(*arguments(host, project, count=2))
    assert again.json == totals(tested=1, confirmed=1)
    assert [cells[1] for cells in catalog(project).values()] == ["Confirmed", "Confirmed"]


@slow
def test_a_lost_host_fails_no_hypothesis(cli, place, tmp_path):
    with SshServer(tmp_path / "host") as host:
        project = make_project(place, scaffold=designs(run=f"touch {host.home}/began; sleep 5"))
        process = cli.start(*arguments(host, project, "--patience", "1", count=1))
        wait_for((host.home / "began").exists)
        host.stop()
        result = cli.finish(process)
        assert cli(*arguments(host, project)).error == "host_unreachable"
    assert result.error == "host_unreachable"
    assert (result.json["generated"], result.json["failed"]) == (1, 0)
    assert statuses(project) == {1: "Pending"}


@slow
def test_two_explorations_share_one_project(cli, host, place, tmp_path):
    project = make_project(place)
    homes = ({}, {"REMOTE_SPIKE_HOME": str(tmp_path / "second")})
    started = [cli.start(*arguments(host, project), env=env) for env in homes]
    results = [cli.finish(process).json for process in started]
    assert [sum(result[name] for result in results) for name in ("generated", "tested")] == [3, 3]
    assert statuses(project) == dict.fromkeys((1, 2, 3), "Confirmed")
    assert sorted(cells[:2] for cells in catalog(project).values()) == sorted(
        [claim, "Confirmed"] for claim in CLAIMS[:3]
    )


@slow
def test_jobs_caps_the_host_and_set_up_runs_in_each_workspace(cli, host, place, shared):
    alone = f"test -e ready && mkdir {shared}/busy && sleep 0.3 && rmdir {shared}/busy || exit 1"
    jobs = {f"formulate_{n}": f"{alone}\n{proposes(CLAIMS[n])}" for n in (1, 2, 3)}
    project = make_project(place, **jobs, scaffold=designs(run="cp ../../ready output/value.txt"))
    flags = ("--jobs", "1", "--setup-cmd", "echo 8 > ready")
    result = cli(*arguments(host, project, *flags, select="h1,3", approve="3"))
    assert result.json == totals(generated=3, tested=1, confirmed=1)
    assert statuses(project) == {1: "Pending", 2: "Pending", 3: "Confirmed"}
    assert "value | 8" in findings(project, 3)


@slow
def test_jobs_run_side_by_side(cli, host, place, shared):
    meet = f"touch {shared}/$SPIKE_INDEX; until [ $(ls {shared} | wc -l) = 3 ]; do sleep 0.1; done"
    project = make_project(place, **{f"formulate_{n}": f"{meet}\n{proposes(CLAIMS[n])}" for n in (1, 2, 3)})
    result = cli(*arguments(host, project, "--job-timeout", "60", select="1", approve="none"))
    assert result.json == totals(generated=3)


@slow
def test_background(cli, host, place):
    context = place / "hypotheses/problem-context.md"
    failing = 'grep -q "o/broken" "$SPIKE_PROMPT_FILE" && exit 1; echo Fresh.'
    make_project(place, {"hypotheses/problem-context.md": "Mine."}, context=failing, formulate_1="exit 1")

    def explore(background):
        result = cli(*arguments(host, place, count=1, background=background))
        failed = 2 if "broken" in background else 1
        assert result.json.items() >= totals(failed=failed).items()
        if "web" not in background:  # no summary was written either
            assert (result.error, "exited 1" in result.err) == ("no_job_worked", True)
        return result.err, agent_log(cli, "formulate-1")

    assert "Mine." in explore("context,repo")[1]
    assert "Mine." not in explore("context,repo,skip")[1]
    assert "Warning: the background" in explore("github:o/broken")[0]
    assert context.read_text() == "Mine."
    assert "Fresh." in explore("https://example.com/a,b,web")[1]
    assert "page https://example.com/a,b\n- A web search" in agent_log(cli, "context")
    assert context.read_text() == "Fresh.\n"
    assert [path.read_text() for path in cli.state.glob("explorations/*/replaced/*/*.md")] == ["Mine."]


@slow
def test_a_refused_commit_leaves_the_index_as_it_was(cli, host, place):
    hook = make_project(place) / ".git/hooks/pre-commit"
    write_programs(hook.parent, {hook.name: "#!/bin/sh\necho not today; exit 1\n"})
    result = cli(*arguments(host, place, count=1, commit="all"))
    assert (result.error, result.json["confirmed"]) == ("commit_failed", 1)
    assert "not today" in result.err
    assert git(place, "status", "--short") == "?? hypotheses/\n"


@slow
def test_the_example(cli, tmp_path):
    project = shutil.copytree(EXAMPLES / "lru-cache", tmp_path / "lru-cache")
    agent = ("--agent-cmd", "python3 agents/explorer.py")
    result = cli(*arguments("local", project, agent=agent, count=4, background="research", commit="all"))
    assert result.json == totals(generated=3, tested=3, confirmed=1, refuted=1, inconclusive=1)
    assert "not a git repository" in result.err


@slow
def test_preferences_have_defaults_and_a_count_of_zero_takes_up_what_is_pending(cli, place):
    project = make_project(place, {"research.md": "# Background\nKnown."})
    left_out = dict.fromkeys(("focus", "count", "background", "execution"))
    first = cli(*arguments("local", project, **left_out, select="1", approve="none"))
    assert first.json == totals(generated=5)
    assert "Execution   parallel" in first.err
    assert all(said in agent_log(cli, "formulate-1") for said in ("Known.", "entire project"))

    assert cli(*arguments("local", project, count=0, select="2 4")).json == totals(tested=2, confirmed=2)


@slow
def test_a_script_may_assume_bash_and_both_know_their_folder(cli, place):
    bash = shlex.quote(
        'set -o pipefail; values=(7 8); echo ${values[1]} > "$SPIKE_EXPERIMENT_DIR/output/value.txt"'
    )
    analyze = f"import os\nos.chdir(os.environ['SPIKE_EXPERIMENT_DIR'])\n{analysis('Refuted')}"
    project = make_project(
        place, scaffold=designs(analyze=analyze, then=f"printf %s {bash} > {OWN}/run.sh; {SUMMARY}")
    )
    assert cli(*arguments("local", project, count=1)).json == totals(generated=1, tested=1, refuted=1)
    assert "value | 8" in findings(project, 1)
