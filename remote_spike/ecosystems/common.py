"""What belongs to no one language: editors, fixtures, JUnit, and the languages that we know only by name."""

from __future__ import annotations

from remote_spike.ecosystems.base import Ecosystem, Runner, Runtime, operand, tested_by
from remote_spike.ecosystems.conda import Package, git_for
from remote_spike.portable.names import Names

_USES_GIT = r"""git["', (]+\[?["']?(describe|rev-parse|ls-files|log|status|diff|show|tag)|git\+(https|ssh)"""
_SHELLS = ("sh", "bash", "zsh", "bats")

COMMON = Ecosystem(
    "common",
    names=Names(
        source=[
            *"cs scala swift m pl pm lua r jl ex exs erl hs ml clj dart zig".split(),
            *_SHELLS,
        ],
        hand_written="sql html css scss j2 jinja tmpl proto toml yaml yml ini cfg".split(),
        tests=(
            r"(?:test_.*|.*_tests?|tests?)\.(?:sh|exs|lua|dart)",
            r".*\.bats",
            r".*[a-z]Tests?\.cs",
            r".*\.feature",
        ),
        fixtures=(
            r".*\.(?:snap|snapshot|ambr|golden|expected|approved)(?:\.(?:json|txt|html|xml|sql|md|png))?",
            r".*\.fixtures?\.\w+",
            r"(?:(?:.*[_-])?(?:expected|golden|fixtures?)(?:[_-].*)?|oracle|test[_-]?(?:cases|data|vectors))"
            r"\.(?:jsonl?|ya?ml|[ct]sv|txt|out|xml)",
        ),
        fixture_folders=("testdata", "test_data", "test-data", "test_fixtures", "test-fixtures"),
        lockfiles=(
            *("mix.lock", "flake.lock", "pubspec.lock", "podfile.lock", "package.resolved"),
            "packages.lock.json",
        ),
        # `.hg`, `.jj` and `.svn` hold history, as `.git` does.
        tool_folders=(".terraform", ".direnv", ".DS_Store", ".hg", ".jj", ".svn"),
        tool_markers=("CACHEDIR.TAG",),
        caches=(r"(?:^|/)(?:\.DS_Store|Thumbs\.db)$",),
        litter=(
            r"(?:^|/)(?:\.idea|\.vscode|lcov-report)/",
            r"(?:^|/)(?:coverage\.(?:xml|json|lcov|out)|lcov\.info|nohup\.out|desktop\.ini)$",
            r"(?:^|/)(?:\.[#_][^/]+|#[^/]+#|\.nfs[0-9a-f]+|\.[^/]+\.sw[a-p])$",
            r"(?:~|\.(?:orig|rej|bak)|\.(?:db|sqlite3?)-(?:wal|shm|journal))$",
        ),
    ),
    titles={"C#": "cs", "Shell": "sh bash zsh", "Fortran": "f f90", "SQL": "sql"},
    runners=(Runner("junit"),),
    own_tests=tested_by(
        3, {r"test/[^/]*\.bats": "bats test", r"tests/[^/]*\.bats": "bats tests", r"mix\.exs": "mix test"}
    ),
    runtime=Runtime(
        conda=(
            Package("postgresql", ("postgres",)),
            Package("redis-server", ("redis",), "redis-server --version"),
        ),
        wishes=lambda _origin, _commands: [git_for(_USES_GIT)],
        kept=("PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ"),
        roots=("ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "CONDA_PREFIX", "DOTNET_ROOT"),
        under_home=(
            *(".asdf", ".local/lib", ".nuget/packages"),
            *(".config/mise/config.toml", ".local/share/mise"),
            "Library/Developer/Toolchains",
        ),
        package_folders=("conda-meta",),
        version_files=(".tool-versions",),
        prefix_signs=("conda-meta", "Cellar", "lib/modules"),
    ),
    scripts=lambda call: operand(
        call, *_SHELLS, "dash", "perl", "php", "lua", *{".", "source"} & {call.words[0]}
    ),
)
