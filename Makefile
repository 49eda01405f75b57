PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: run test lint bench recall chaos compare engines synapse constraints

run: $(VENV)/installed
	@$(BIN)/chatkeep $(ARGS)

# More workers than two cores, because tests of real processes mostly wait.
test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 3 --dist worksteal --durations 15 $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed-dev
	$(BIN)/python -m tests.benchmarks.speed $(ARGS)

recall: $(VENV)/installed-dev
	$(BIN)/python -m tests.benchmarks.recall $(DATA)

chaos: $(VENV)/installed-dev
	$(BIN)/python -m tests.processes.chaos $(ARGS)

compare: $(VENV)/installed-dev
	$(BIN)/python -m tests.benchmarks.compare $(DATA) $(ARGS)

# Hindsight's server takes 1.8 GB, so `make test` skips it until this has installed it.
engines: $(VENV)/installed-dev .venv-hindsight/installed
	$(BIN)/pytest -q tests/scenarios/test_real_engines.py $(ARGS)

# A Matrix homeserver and an independent client. Without them, `make test` skips Matrix.
synapse: .venv-synapse/installed

.venv-synapse/installed:
	$(PYTHON) -m venv .venv-synapse
	.venv-synapse/bin/pip install --quiet --disable-pip-version-check matrix-synapse==1.163.2
	npm install --silent --no-package-lock --prefix .venv-synapse matrix-js-sdk@37.5.0
	@touch $@

.venv-hindsight/installed:
	$(PYTHON) -m venv .venv-hindsight
	.venv-hindsight/bin/pip install --quiet 'hindsight-api-slim[local-onnx]==1.2.0' dateparser==1.4.2
	micromamba create -qy -p "$(CURDIR)/.venv-hindsight/postgresql" -c conda-forge postgresql pgvector
	@touch $@

# The newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .venv-constraints
	.venv-constraints/bin/python -m pip install --quiet -e '.[dev]'
	.venv-constraints/bin/python -m pip freeze --exclude-editable > constraints.txt
	rm -r .venv-constraints

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing chatkeep into $(VENV)…" >&2
	@$(INSTALL) -e . >&2
	@touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/installed
