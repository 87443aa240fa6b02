"""Ruby."""

from __future__ import annotations

import re
from collections.abc import Sequence

from remote_spike.ecosystems.base import (
    Discovered,
    Ecosystem,
    Failures,
    OwnTests,
    Project,
    Runner,
    Runtime,
    Suite,
    Words,
    operand,
    tested_by,
)
from remote_spike.ecosystems.conda import Package
from remote_spike.ecosystems.diagnosis import Diagnosis
from remote_spike.ecosystems.proposal import Checkout, Proposal, inside
from remote_spike.ecosystems.selection import Options, after, holds, seen_from, select, tests_under
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.names import Names
from remote_spike.portable.paths import within
from remote_spike.portable.results.symptoms import FOLDER, Symptoms

_PROGRAMS = ("ruby", "rake", "bundle", "rspec")
# Prints the gems that hold these libraries, unless Ruby comes with them.
_GEMS = """
ARGV.each do |name|
  gem = Gem::Specification.find_by_path(name)
  puts "#{gem.name}:#{gem.version}" if gem && !gem.default_gem?
end
"""
_BUNDLED = ("minitest", "rake", "test-unit", "rexml", "matrix", "prime", "racc")
_OPTIONS = Options("-n --name -i --include", valued="-s --seed -e --exclude")
_RSPEC = Options(
    "-e --example -E --example-matches",
    "--only-failures -n --next-failure",
    "-r --require -I -f --format -t --tag",
)
_RAKE_FILTERS = ("TEST=", "TESTOPTS=", "N=", "A=")


def _suite_cmd(call: Call, project: Project) -> Suite | None:
    """The whole suite of a call of rspec, or of minitest through ruby, rake or rails."""
    if start := after(call, "rspec"):
        specs = [path for path in project.files if path.endswith("_spec.rb") and holds(call.folder, path)]
        found = select(call, start, _RSPEC, lambda word: "spec" in word)
        return Suite(found.kept, specs, found.some, found.covers(specs))
    if not after(call, "ruby", "rake", "rails"):
        return None
    sources = tests_under(call.folder, project, ["rb"])
    files = [file for file in filter(project.names.has_test_name, sources) if not file.endswith("helper.rb")]
    # `ruby` and `rake` run test-unit and plain scripts just as well.
    reports = any("minitest" in project.text(file).lower() for file in sources)
    if after(call, "rake"):
        kept = tuple(word for word in call.words if not word.startswith(_RAKE_FILTERS))
        return Suite(
            kept, files, lambda some: (*kept, f"TEST={{{','.join(seen_from(call, some))}}}"), reports=reports
        )
    if (start := after(call, "rails")) and "test" in call.words[start:]:
        found = select(call, call.words.index("test", start) + 1, _OPTIONS, lambda _: True)
        return Suite(found.kept, files, found.some, found.covers(files))
    start = next((at for at, word in enumerate(call.words) if call.path(word) in files), 0)
    if not start or "-e" in call.words[:start]:
        return None
    found = select(call, start, _OPTIONS, lambda _: True)

    def some(files: Sequence[str]) -> Words:
        """Ruby runs one file, so several take a line that loads them."""
        loader = f"ARGV.shift({len(files)}).each {{ |file| require File.expand_path(file) }}"
        several = ("-e", loader) if len(files) > 1 else ()
        return (*found.kept[:start], *several, *seen_from(call, files), *found.kept[start:])

    return Suite(some(files), files, some, found.covers(files), reports=reports)


def _own_tests(folder: str, project: Project) -> list[OwnTests]:
    launcher = "bundle exec " * (within(folder, "Gemfile") in project.files)
    return tested_by(3, {r"spec/.*_spec\.rb": f"{launcher}rspec", "Rakefile": f"{launcher}rake test"})(
        folder, project
    )


def _propose(checkout: Checkout) -> Proposal:
    folder = checkout.folder_of("Gemfile", *_PROGRAMS)
    if folder is None and not checkout.starts(*_PROGRAMS):
        return Proposal()
    proposal = Proposal(tools=[checkout.tool("ruby --version", "ruby", 2)])
    code = "\n".join(checkout.text(path) for path in checkout.sent if path.endswith((".rb", "Rakefile")))
    libraries = set(re.findall(r"""(?m)^\s*require[ (]+["'](\w[\w/-]*)""", code))
    if folder is not None and (checkout.runs("bundle") or "bundler/setup" in libraries):
        proposal.setup = inside(folder, "(bundle check || bundle install)")
        for path in re.findall(
            r"""\bpath(?::| *=>) *["'](\.\./[^"']*)""", checkout.text(within(folder, "Gemfile"))
        ):
            proposal.outside += checkout.beyond(folder, path)
        return proposal
    libraries.update(["rspec"] * checkout.runs("rspec"))
    others = sorted(name for name in libraries if f"lib/{name}.rb" not in checkout.sent)
    found = re.findall(r"(?m)^([\w.-]+):([\w.]+)$", checkout.ask(["ruby", "-e", _GEMS, *others]))
    if gems := sorted({f"{name}:{version}" for name, version in found if name not in _BUNDLED}):
        proposal.setup = [f"gem install --no-document --conservative {' '.join(gems)}"]
    return proposal


def _discover(project: Project) -> Discovered:
    """minitest loads each `minitest/*_plugin.rb` on the load path, which has the project's folders."""
    if not any(call.runs(*_PROGRAMS, "rails") for call in project.calls):
        return Discovered()
    return Discovered(shadows={r"(?:.*/)?minitest(?:\.rb|/(?:\w+_plugin|autorun|test|spec|assertions)\.rb)"})


_SYMPTOMS = Symptoms(
    not_installed=(rf"^{FOLDER}ruby[\d.]*: No such file or directory -- (\S+)",),
    misuse=(r"Could not find .* \(Bundler::GemNotFound\)$",),
)

RUBY = Ecosystem(
    "ruby",
    names=Names(
        source=("rb",),
        tests=(r"(?:test_.*|.*_tests?|tests?|.*_spec)\.rb",),
        specs=("rb",),
        configuration=(
            r"rakefile(?:\.rb)?",
            r"rakelib/[^/]+\.rake",
            r"\.(?:minitest(?:\.rb)?|simplecov)",
            r"(?:minitest|spec|rails)_helper\.rb",
            r"\.bundle/config",
            r"\.rspec",
        ),
        lockfiles=("gemfile.lock",),
    ),
    titles={"Ruby": "rb"},
    runtime=Runtime(
        conda=(Package("ruby", probe="command -v bundle && ruby --version"),),
        roots=("GEM_HOME",),
        search_paths=("GEM_PATH",),
        package_folders=("gems", "*/gems", "ruby/gems/*/gems", "versions/*/lib/ruby/gems/*/gems"),
        under_home=(
            ".rbenv",
            ".rvm",
            ".rubies",
            ".gem/ruby",
            ".local/share/gem/ruby",
        ),
    ),
    failures=Failures(
        function=r"(?:def|class|module) (?:self\.)?(\w+)",
        check=r"\braise\b(?! +NotImplemented)",
        catch_alls=(
            r"(?m)^(?P<indent>[ \t]*)rescue(?: Exception| StandardError)?(?: => (?P<error>\w+))? *$"
            r"(?P<body>(?:\n(?P=indent)[ \t].*)*)",
            r"(?<=\S) rescue (?:nil|false|\d)",
        ),
    ),
    suite_cmd=_suite_cmd,
    own_tests=_own_tests,
    tools="|".join(_PROGRAMS),
    propose=_propose,
    runners=(
        Runner(
            "minitest",
            ("rake",),
            ("ruby", "rake", "bundle"),
            on_relay="enter/ruby.sh",
            on_enter="enter/ruby.sh",
        ),
        Runner("rspec", ("rspec",), on_enter="enter/rspec.sh"),
    ),
    discover=_discover,
    scripts=lambda call: operand(call, "ruby"),
    diagnose=Diagnosis(_SYMPTOMS),
)
