PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
ROUNDS ?= 10
NEWEST := $(CURDIR)/.tools/newest
NEWEST_TESTS := tests/release tests/git tests/sandbox/test_git.py tests/model tests/supervisor/test_main_path.py \
	tests/system/test_one_core.py tests/landing/test_conflicts.py tests/landing/test_strategies.py tests/landing/test_undo.py

# Without cached bytecode, every pytest worker compiles all the test files on every run.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-newest test-under-load soak lint agents toolchains ntfy forges ray backlog bench digits

demo: $(VENV)/installed
	$(BIN)/mdfleet demo

test: $(VENV)/installed
	$(BIN)/pytest -n auto --dist worksteal -m 'not slow' $(ARGS)

# Runs the slow tests too, and starts every command afresh. See tests/support/forked.py.
test-all: $(VENV)/installed
	EXEC_MDFLEET=1 $(BIN)/pytest -n auto --dist worksteal $(ARGS)

# Runs a short part of the tests on conda-forge's newest git and Python.
# To upgrade them, delete .tools/newest and .venv/newest.
test-newest:
	test -x "$(NEWEST)/bin/git" || micromamba create --yes --quiet --prefix "$(NEWEST)" --channel conda-forge git python
	"$(NEWEST)/bin/git" --version
	PATH="$(NEWEST)/bin:$$PATH" $(MAKE) test-all PYTHON=python3 VENV=$(VENV)/newest ARGS="$(NEWEST_TESTS) $(ARGS)"

# Looks for races: runs `make test` ROUNDS times while every core is busy, and then lists the failures.
test-under-load: $(VENV)/installed
	.ci/under-load $(ROUNDS)

# Runs the fault tests at full size, with four workers because they mostly wait. For one part: make soak ARGS='-k storm'
soak: $(VENV)/installed
	SOAK=1 $(BIN)/pytest -n 4 --dist worksteal --timeout 3600 tests/faults $(ARGS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict mdfleet
	$(BIN)/lint-imports

# The next five targets install real programs for the tests. A test is skipped if its program is missing.

# Installs the agent programs in a private folder.
agents:
	npm install --prefix .tools/agents --no-save --no-package-lock --no-audit --no-fund $$(cat tests/agent-versions.txt)

# Installs the package managers that `init --auto` knows. Go and Cargo are taken from PATH.
toolchains:
	npm install --prefix .tools/node --no-save --no-package-lock --no-audit --no-fund pnpm@9.15.9 yarn@1.22.22
	$(PYTHON) -m venv .tools/poetry
	.tools/poetry/bin/python -m pip install --quiet poetry

ntfy:
	test -x .tools/ntfy/bin/ntfy || micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/ntfy" --channel conda-forge ntfy

forges:
	test -x .tools/forges/bin/gitea -a -x .tools/forges/bin/gh || \
		micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/forges" --channel conda-forge gitea gh

ray: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable '.[ray]'

# Installs Backlog.md, which the benchmarks compare with.
backlog:
	npm install --prefix .tools/backlog --no-save --no-package-lock --no-audit --no-fund backlog.md@1.52.0

bench: $(VENV)/installed
	for name in dispatch merge_queue commands scale sandbox experiments; do $(BIN)/python benchmarks/$$name.py || exit; done

digits: $(VENV)/installed
	$(BIN)/python -m pip install --quiet scikit-learn
	PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/digits/run.sh

$(VENV)/installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "mdfleet needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
