PYTHON ?= python3
RUNS ?= 1000
BIN := .venv/bin
INSTALLED := .venv/.installed
READY := .venv/.ready

.PHONY: demo test test-slow test-downloads test-agents test-slurm test-caseless soak lint bench bench-scale compiled

demo: $(INSTALLED)
	$(BIN)/remote-spike demo

test: compiled
	$(BIN)/pytest -q -n 3

# These tests mostly wait, so many run at once.
test-slow: compiled
	$(BIN)/pytest -q -n 4 -m slow

test-downloads: compiled
	$(BIN)/pytest -q -n 2 --timeout=1200 -m downloads

test-agents test-slurm test-caseless: test-%: compiled
	$(BIN)/pytest -q --timeout=1200 -m $*

# RUNS=50 takes the first 50 seeds. A seed always picks the same agent, phase and fault.
soak: compiled
	REMOTE_SPIKE_TEST_RUNS=$(RUNS) $(BIN)/pytest -q -n 5 -m soak

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs sshd and rsync. remote-exec gets an environment of its own. CASE=five runs one case.
bench: compiled .cache/remote-exec
	$(BIN)/python -m benchmarks.whole_run --case '$(CASE)'

bench-scale: compiled
	$(BIN)/python -m benchmarks.scale

# As pip does for a real install. Where Python is told to write no bytecode, each start would cost a third more.
compiled: $(READY)
	@$(BIN)/python -m compileall -q remote_spike

.cache/remote-exec:
	$(PYTHON) -m venv $@
	$@/bin/pip install -q remote-exec==1.11.0

$(INSTALLED): pyproject.toml constraints.txt
	@sh scripts/make-venv.sh $(PYTHON)
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	@touch $@

$(READY): $(INSTALLED)
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dev]'
	@touch $@
