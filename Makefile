PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-all soak lint agents toolchains ntfy ray backlog bench digits

demo: $(VENV)/installed
	$(BIN)/mdfleet demo

test: $(VENV)/installed
	$(BIN)/pytest -n auto --dist worksteal -m 'not slow' $(ARGS)

test-all: $(VENV)/installed
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

# The tests of faults at full size. They wait much, hence the workers. For one part: make soak ARGS='-k storm'
soak: $(VENV)/installed
	SOAK=1 $(BIN)/pytest -n 4 --dist worksteal --timeout 3600 tests/faults $(ARGS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict mdfleet
	$(BIN)/lint-imports

# The real agent programs, in a private folder. Without them, their tests are skipped.
agents:
	npm install --prefix .tools/agents --no-save --no-package-lock --no-audit --no-fund $$(cat tests/agent-versions.txt)

# The package managers that `init --auto` knows, likewise. Go and Cargo are taken from PATH.
toolchains:
	npm install --prefix .tools/node --no-save --no-package-lock --no-audit --no-fund pnpm@9.15.9 yarn@1.22.22
	$(PYTHON) -m venv .tools/poetry
	.tools/poetry/bin/python -m pip install --quiet poetry

# A real ntfy server, likewise.
ntfy:
	test -x .tools/ntfy/bin/ntfy || micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/ntfy" --channel conda-forge ntfy

# Backlog.md, likewise, for the benchmarks to compare with.
backlog:
	npm install --prefix .tools/backlog --no-save --no-package-lock --no-audit --no-fund backlog.md@1.52.0

# Ray, likewise.
ray: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable '.[ray]'

bench: $(VENV)/installed
	for name in dispatch commands scale; do $(BIN)/python benchmarks/$$name.py || exit; done

digits: $(VENV)/installed
	$(BIN)/python -m pip install --quiet scikit-learn
	PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/digits/run.sh

$(VENV)/installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "mdfleet needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
