"""The keys of a spike file, their spellings, and the words that look like a try at one."""

from __future__ import annotations

import re
import unicodedata
from difflib import get_close_matches

REQUIRED = ("claim", "falsify_cmd")  # but measure_cmd may take the falsifier's place
MEASURING = ("measure_cmd", "measure_goal")
COMMANDS = (
    "falsify_cmd",
    "measure_cmd",
    "setup_cmd",
    "build_cmd",
    "service_cmd",
    "regression_cmd",
    "holdout_cmd",
)
LISTS = ("test_env", "host_tools")
# Prose such as "Service: billing" or "Test env: Ubuntu" is common: only a name_like_this is a try at these.
ALSO_PROSE = ("build_cmd", "service_cmd", "may_update", *LISTS)
PATHS = (
    "allowed_paths",
    "forbidden_paths",
    "oracle_paths",
    "may_update",
    "holdout_paths",
    "include_paths",
    "exclude_paths",
    "one_hunk",
    "evidence_path",
)
KEYS = (
    "claim",
    "id",
    "format",
    "max_minutes",
    "max_hunks",
    "repeats",
    "regression_budget",
    "measure_goal",
    "measure_budget",
    *COMMANDS,
    *PATHS,
    *LISTS,
)
OTHER_SPELLINGS = {
    "hypothesis": "claim",
    "falsifier": "falsify_cmd",
    "budget": "max_minutes",
    "oracle": "oracle_paths",
}
_SPELLINGS = {key.replace("_", ""): key for key in KEYS} | OTHER_SPELLINGS


def _by_word(**words: str) -> dict[str, str]:
    return {word: key for key, text in words.items() for word in text.split()}


# Words that can only have been meant as a key.
_GUESSES = _by_word(
    falsify_cmd="falsify falsifiercommand falsification testcmd testcommand",
    max_minutes="timebox timelimit timebudget maxtime maxseconds maxhours minutes",
    allowed_paths="allow allowed allowlist whitelist allowedfiles onlypaths editable",
    forbidden_paths="forbid forbidden forbiddenfiles deny denied denylist blacklist disallow disallowed "
    "disallowedpaths protected readonly donottouch offlimits",
    holdout_paths="holdout heldout holdouttests heldouttests hiddentests",
    regression_cmd="regressioncommand",
    setup_cmd="setupcommand",
    measure_cmd="measurecommand benchcmd benchmarkcmd benchmarkcommand",
    max_hunks="hunks hunk hunklimit singlehunk",
    oracle_paths="oraclefiles",
)
# Words that open a sentence as often as they stand for a key.
_EVERYDAY = _by_word(
    max_minutes="timeout deadline duration",
    allowed_paths="scope paths",
    regression_cmd="regression regressions regressiontests",
    setup_cmd="setup install",
    include_paths="include includes",
    exclude_paths="exclude excludes ignore",
    evidence_path="evidence",
    repeats="repetitions replays",
)
_BY_ENDING = _by_word(forbidden_paths="path paths files", regression_cmd="cmd command", max_minutes="minutes")
# Flags and config.toml choose these; a file that travels with a repository cannot.
_NOT_OURS = re.compile(r"host|target|agent|env|forward|sandbox|send|secret|model|ssh|remote")


def _squeeze(label: str) -> str:
    label = unicodedata.normalize("NFKC", label).casefold()
    return re.sub(r"\((?:optional|required|minutes|min)\)|[\W_]", "", label)


def key_for(label: str) -> str | None:
    """The key that `label` spells, in any letter case and with any separators."""
    return _SPELLINGS.get(_squeeze(label))


def resembled(label: str, *, before_prose: bool) -> str | None:
    """The key that an unknown label probably means. `before_prose`: a sentence follows, not a value."""
    word = _squeeze(label)
    if "_" in label:
        names = {key.replace("_", ""): key for key in ALSO_PROSE}
        if close := get_close_matches(word.replace("command", "cmd"), names, 1, 0.85):
            return names[close[0]]
    if _NOT_OURS.match(word):
        return None
    if word in _EVERYDAY:
        return None if before_prose else _EVERYDAY[word]
    if key := _GUESSES.get(word) or key_for(label.partition("(")[0]):
        return None if key in ("id", "format", *ALSO_PROSE) else key
    known = {spelling: key for spelling, key in _SPELLINGS.items() if key not in ("id", *ALSO_PROSE)}
    if "_" not in label:  # "Regression bug:" and "Measured:" open sentences
        known = {word: key for word, key in known.items() if not re.match("measure|regression_budget", key)}
    # A plain phrase must come closer than a word or a name_like_this: "Hypothesis testing" is no typo.
    if close := get_close_matches(word, known, 1, 0.85 if " " in label.strip() else 0.8):
        return None if known[close[0]] == "format" and before_prose else known[close[0]]
    parts = label.casefold().split("_")
    if len(parts) > 1 and not before_prose:
        guess = _GUESSES.get(parts[0]) or _EVERYDAY.get(parts[0]) or key_for(parts[0])
        return None if guess in ("id", "format") else guess or _BY_ENDING.get(parts[-1])
    return None
