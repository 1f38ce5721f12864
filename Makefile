# Needs only git, make, Python 3.11 or newer, and pip. Everything else goes into .tools and .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench demo cluster test lint docs surface store setup

demo: setup
	$(BIN)/stretto demo

# Needs PostgreSQL's server programs and the Temporal CLI too.
cluster: setup
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/python -m stretto.cluster.local

test: setup
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/pytest -q -n auto

# Takes about half an hour, on an otherwise idle machine. docs/performance.md says what it needs.
bench: setup
	@PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/python benchmarks/table.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python docs/generate.py

# What later versions must keep; docs/extending.md says when to run these.
surface: setup
	PYTHONPATH=tests $(BIN)/python -m support.surface

store: setup
	PYTHONPATH=tests $(BIN)/python -m support.keep_store
	PYTHONPATH=tests $(BIN)/python -m support.keep_runs

setup: .tools/bin/uv
	@.tools/bin/uv sync --quiet --frozen --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')"

.tools/bin/uv:
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --target .tools uv
