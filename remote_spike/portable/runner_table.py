"""Test runners that write JUnit XML or TAP. Each is one row, from which all that we do with it follows."""

from typing import NamedTuple, Sequence


class Row(NamedTuple):
    name: str
    # How to know it.
    programs: Sequence[str]
    task: str = ""  # a pattern: one of its words must match, if it does more than test
    interpreter: str = ""  # a program on PATH that may be given it as a script
    node_script: str = ""  # a pattern for its script's path, if Node.js runs it
    # What to add, and where its report lands. `{out}` is an empty folder, for reports that it can be told of.
    adds: str = ""  # these follow the task, or else the program
    offline: str = ""  # also added at home
    variables: str = ""  # NAME=value, with spaces between
    reports: str = ""  # a pattern for the paths of those that it leaves in the tree
    last_line: str = ""  # of a report that may still be written after the program has exited
    # How to read it.
    group: Sequence[str] = ("file", "classname")  # the attributes that may hold a test's file or class
    unloaded: str = ""  # a pattern: what it prints when it fails because the code does not compile or load
    trusts_exit: bool = False  # each test is a program, which passes if it exits with status 0 at any point
    # Which words choose tests. See `ecosystems.selection.Options`.
    filters: str = ""
    switches: str = ""
    valued: str = ""
    files: str = ""  # a pattern for its test files, if it takes those as words; else other words stay
    lists_files: bool = False  # given none, it would not find them by itself
    chooses_by_name: bool = False  # a word that is no option names a test


_SCRIPTS = r"\.[cm]?[jt]sx?"
_DOES_NOT_LOAD = r"SyntaxError|Cannot find module|Module not found|not provide an export|Export named|TS\d{4}"
ROWS = (
    Row(
        "maven",
        ("mvn", "mvnw"),
        task="test|verify|package|install|surefire:test",
        adds="--fail-at-end",
        offline="--offline",
        reports="*/*e-reports/TEST-*.xml",
        unloaded="COMPILATION ERROR",
        filters="-Dtest -Dit.test -Dgroups -pl --projects",
        switches="-am --also-make",
    ),
    Row(
        "gradle",
        ("gradle", "gradlew"),
        task=r"(.*:)?([a-z]+Test|test|check|build)",
        adds="--continue",
        offline="--offline --no-daemon",
        reports="*/build/test-results/*.xml",
        unloaded="Compilation (failed|error)",
        filters="--tests",
    ),
    Row(
        "meson",
        ("meson",),
        task="test",
        reports="*/meson-logs/testlog*.junit.xml",
        group=(),
        unloaded="ninja: build stopped: subcommand failed",
        trusts_exit=True,
        filters="--suite",
        valued="-C --no-suite --setup -t --timeout-multiplier -j --num-processes --wrapper --test-args",
        chooses_by_name=True,
    ),
    Row(
        "phpunit",
        ("phpunit",),
        interpreter="php",
        adds="--log-junit {out}/report.xml",
        unloaded=r"(Fatal|Parse) error|Message: +(Class|Interface|Trait|syntax error|Failed opening)",
        filters="--filter --group --testsuite",
        valued="-c --configuration --bootstrap --exclude-group -d",
        files=r".*Test\.php",
        lists_files=True,
    ),
    Row(
        "bats",
        ("bats",),
        adds="--report-formatter junit --output {out}",
        last_line="</testsuites>",
        filters="-f --filter --filter-tags --filter-status",
        valued="-j --jobs -F --formatter",
        files=r"(?!.*/(?:bats|test_helper|libs)/).*\.bats",
        lists_files=True,
    ),
    Row(
        "bun",
        ("bun",),
        task="test",
        adds="--reporter=junit --reporter-outfile={out}/report.xml",
        unloaded=f"Unhandled error between tests|{_DOES_NOT_LOAD}",
        filters="-t --test-name-pattern",
        switches="--only --bail",
        valued="--preload --timeout",
        files=rf".*[._](?:test|spec){_SCRIPTS}",
    ),
    Row(
        "deno",
        ("deno",),
        task="test",
        adds="--junit-path={out}/report.xml",
        group=("classname",),
        unloaded=_DOES_NOT_LOAD,
        filters="--filter",
        valued="-c --config --import-map",
        files=rf"(?:.*[._/])?test{_SCRIPTS}",
    ),
    Row(
        "playwright",
        ("playwright",),
        task="test",
        node_script=r"/(@playwright/test|playwright)/cli\.js$",
        adds="--reporter=line,junit",
        variables="PLAYWRIGHT_JUNIT_OUTPUT_FILE={out}/all.xml PLAYWRIGHT_JUNIT_OUTPUT_NAME={out}/all.xml",
        unloaded=_DOES_NOT_LOAD,
        filters="-g --grep",
        switches="--last-failed --only-changed",
        valued="-c --config --project --grep-invert",
        files=rf".*\.(?:spec|test){_SCRIPTS}",
    ),
    Row(  # it has no report but what it prints, which is TAP
        "tape",
        ("tape",),
        node_script=r"/tape/bin/tape$",
        unloaded=_DOES_NOT_LOAD,
        valued="-r --require",
        files=rf"(?!.*/(?:fixtures?|helpers?)/)(?:(?:.*/)?tests?/.*|.*[._-]test|test){_SCRIPTS}",
        lists_files=True,
    ),
    Row(
        "behave",
        ("behave",),
        adds="--junit --junit-directory {out}",
        unloaded=r"(ModuleNotFound|Import|Syntax)Error",
        filters="-n --name -t --tags -i --include",
        files=r".*\.feature",
    ),
)
