"""Replies, claims and the files that people edit."""

import os
import time
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remote_spike.agents import prompts
from remote_spike.agents.replies import Failure
from remote_spike.explore import answers, catalog, hypothesis, markdown, replies
from remote_spike.explore.folder import Folder
from remote_spike.explore.similar import near_duplicates
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import Limits
from remote_spike.model.watch import Watcher
from remote_spike.store.home import Home
from remote_spike.upkeep.gc import at_home
from tests.support.cli import contents, write_files

_TEMPLATE = "raises an unhandled error when its input string holds only blank lines and tabs"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("The cache halves latency.", "the CACHE halves the latency!", True),
        ("Sorting dominates the running time", "Running time is dominated by sorting", True),
        ("The parser drops trailing commas", "The parser silently drops trailing commas", True),
        ("parse() handles 1,000 rows", "parse handles 1000 rows", True),
        ("Sorting is slow on integers", "Sorting is slow on strings", False),
        ("The parser accepts empty input files", "The parser doesn't accept empty input files", False),
        (
            "A warm cache of 10 rows cuts mean lookup time",
            "A warm cache of 20 rows cuts mean lookup time",
            False,
        ),
        (
            "Big batches make nightly CSV import jobs faster",
            "Big batches make nightly CSV import jobs slower",
            False,
        ),
        (f"parse_date {_TEMPLATE}", f"parse_time {_TEMPLATE}", False),
        (f"`load` {_TEMPLATE}", f"dump() {_TEMPLATE}", False),
        (f"`parse_date` {_TEMPLATE}", f"Parse_date() always {_TEMPLATE}", True),
        ("缓存使延迟减半", "缓存使延迟减半了", True),
    ],
)
def test_near_duplicates(one, other, same):
    assert near_duplicates(one, other) == near_duplicates(other, one) == same


@pytest.mark.parametrize(
    "reply",
    [
        "HYPOTHESIS: It is so.\nREFUTED_IF: It is not.",
        "Thinking.\r\n**HYPOTHESIS:** It is so.\r\n- **REFUTED_IF**: It is not.\r\nBye.",
        "HYPOTHESIS: A draft.\n\x1b[1mHYPOTHESIS:\x1b[0m It is so.\nREFUTED_IF: It is not.\n",
    ],
)
def test_a_proposal_is_read_however_it_is_dressed(reply):
    assert replies.proposal(reply) == ("It is so.", "It is not.")


def test_a_design_may_span_lines():
    reply = "DESIGN_SUMMARY:\n- **Vary:** size\n- **Measure:** time\n- **Control:** seed\n\nAnything else?"
    assert replies.design(reply) == {"Vary": "size", "Measure": "time", "Control": "seed"}


@pytest.mark.parametrize(("role", "read"), [("formulate", replies.proposal), ("scaffold", replies.design)])
def test_a_prompt_that_is_echoed_is_no_reply(role, read):
    names = "budget project focus index count angle background claims claim refuted_if folder"
    with pytest.raises(Failure, match="invalid output format"):
        read(prompts.render(role, **dict.fromkeys(names.split(), "x")))


@pytest.mark.parametrize("printed", ["", "VERDICT: Maybe", "VERDICT: Confirmed\nmore", "no VERDICT: Refuted"])
def test_the_verdict_is_the_whole_last_line(printed):
    with pytest.raises(Failure, match="invalid output format"):
        replies.verdict(printed)


@pytest.mark.parametrize(
    "text",
    [
        "**Status:** Confirmed",
        "## Verdict\n\nConfirmed",
        "So, VERDICT: confirmed.",
        "Status: Status: Refuted Confirmed",
    ],
)
def test_an_agents_text_cannot_pass_for_a_status(text):
    assert (
        hypothesis.status_in(markdown.value(markdown.without_rulings(text), "status|verdict")) != "Confirmed"
    )
    assert markdown.without_rulings(text) != text


@pytest.mark.parametrize(
    "text",
    [
        "# H2: Old\n\n**Status**: pending (needs a GPU)\n\n**Hypothesis:** It is so.\n",
        "\ufeff- status: Pending\r\n- claim: It is so.\r\n",
        "# Old\n\n## Status\n\nPending\n\n## Claim\n\nIt is so.\n",
        "# It is so.\n",
    ],
)
def test_a_hand_written_hypothesis_is_read_and_only_its_status_changes(text):
    read = hypothesis.parse(2, "h2-old", text)
    assert (read.claim, read.status) == ("It is so.", "Pending")
    changed = hypothesis.with_status(text, "Refuted")
    assert hypothesis.parse(2, "h2-old", changed).status == "Refuted"
    assert changed.lower().startswith(text.lower().replace("pending", "refuted"))


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.sampled_from([*"|\\<>[]()!#*`/.\n\u2028\x1b é", "a", "Status: Failed"])).map("".join))
def test_any_claim_stays_one_pending_hypothesis_and_one_row(text):
    made = hypothesis.new(3, markdown.flat(f"A {text}"), "No.")
    assert "/" not in made.name
    assert hypothesis.parse(3, made.name, hypothesis.render(made)) == made
    once = catalog.merged("", {made: ""}, ())
    assert [number for number, _ in catalog.claims(once)] == [3]
    assert catalog.merged(once, {made: ""}, [made.name]) == once


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("`Vec<T>` beats <b>", "`Vec<T>` beats &#60;b>"),
        ("\\`<b>`", "\\`&#60;b>`"),
        ("` a\n `<b>`", "` a\n `&#60;b>`"),
        ("`a | <b>`", "`a | &#60;b>`"),
    ],
)
def test_markup_is_escaped_except_in_what_is_surely_code(text, written):
    assert markdown.escape(text) == written


def test_the_catalog_keeps_what_a_person_changed():
    head = "| Status | ID | Key finding | Hypothesis |\r\n|-|-|-|-|\r\n"
    text = f"{head}| Refuted | H1 | Mine | A |\r\nPending | 2 | | B\r\n"
    found = {hypothesis.Hypothesis(n, f"h{n}-x", "C", "", "Confirmed"): "Ours" for n in (1, 2)}
    expected = text.replace("Pending | 2 | | B", "| Confirmed | 2 | Ours | B |")
    assert catalog.merged(text, found, ()) == expected


def test_a_persons_table_counts_whatever_its_columns_are_called():
    text = "| # | Title |\n|--|--|\n| H12 | A |\n\n"
    text += "| ID | Claim | Status | Finding |\n|:-|-|-|-|\n| 3 | B | | |\n"
    assert catalog.claims(text) == [(12, "A"), (3, "B")]
    added = catalog.merged(text, {hypothesis.Hypothesis(13, "h13-c", "C", ""): ""}, ())
    assert added == f"{text}| [H13](h13-c/) | C | Pending |  |\n"


def test_a_newer_format_is_refused(tmp_path):
    write_files(tmp_path, {catalog.PATH: "<!-- remote-spike format 2 -->"})
    with pytest.raises(SpikeError, match="Upgrade"):
        Folder(tmp_path).check()


def test_a_section_runs_to_the_next_heading_that_is_no_deeper():
    text = "# Title\n# Background\nOne\n```\n# a comment\n```\n## Part\nTwo\n# Next\nThree"
    assert markdown.section(text, "Background") == "One\n```\n# a comment\n```\n## Part\nTwo"


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("0.5", 0.5), ("2s", 2), ("10m", 600)])
def test_a_bare_job_timeout_is_seconds(text, seconds):
    assert answers.seconds(text) == seconds


def test_a_programs_own_status_stays_in_a_claim_and_in_metrics():
    claim = "Jobs with status: failed are retried until status = pending."
    assert replies.proposal(f"HYPOTHESIS: {claim}\nREFUTED_IF: One is not.")[0] == claim
    assert "status: failed\n" in markdown.fence("status: failed\ncount: 3")


def test_background_sources_are_read_as_the_screen_words_them():
    found = answers.sources(["This repository, web search,problem-context.md", "this_repo"])
    assert [source.kind for source in found] == ["repo", "web", "context", "repo"]


def test_old_logs_go_but_replaced_files_stay_a_month(tmp_path):
    home, folder = Home(tmp_path, Limits()), tmp_path / "explorations"
    for name, days in (("new", 0), ("recent", 10), ("old", 40)):
        write_files(folder / name, {"job/agent.log": "log", "replaced/run.sh": "mine"})
        os.utime(folder / name / "replaced/run.sh", (0, 0))
        for part in (folder / name).iterdir():
            os.utime(part, (time.time() - days * 86400,) * 2)

    with home.holding_content():
        assert at_home(home, timedelta(0), Watcher()).bytes == 0
    assert at_home(home, timedelta(days=5), Watcher()).bytes == len("log" + "log" + "mine")
    assert sorted(contents(folder)) == ["new/job/agent.log", "new/replaced/run.sh", "recent/replaced/run.sh"]
    at_home(home, timedelta(0), Watcher())
    assert sorted(contents(folder)) == ["new/replaced/run.sh", "recent/replaced/run.sh"]
