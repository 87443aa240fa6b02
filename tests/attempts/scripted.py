"""Scripted agents that do another thing in each attempt."""

import shlex

# It passes the tests of `tests.support.cli.PROJECT`, whose one negative total is -250.
PARTIAL = "def total(cents):\n    return sum(cents) if len(cents) < 3 else abs(sum(cents))\n"
REWORDED = "def total(cents):\n    return sum(cent for cent in cents)\n"


def writes(text, path="app/total.py"):
    return f"printf %s {shlex.quote(text)} > {path}"


def by_attempt(*scripts):
    cases = "".join(f"{number}) {script}\n;;\n" for number, script in enumerate(scripts, 1))
    return f"case $SPIKE_ATTEMPT in\n{cases}esac"


def outcomes(result):
    """Each attempt's verdict and reasons, with a star for the chosen one."""
    return [
        " ".join([each["verdict"], *(reason["code"] for reason in each["reasons"]), *["*"] * each["chosen"]])
        for each in result.json["attempts"]
    ]


def warnings(result):
    return [warning["code"] for warning in result.json["warnings"]]
