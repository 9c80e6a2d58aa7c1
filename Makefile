PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: setup engines demo test lint benchmark-accuracy benchmark-speed lock

setup: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "TraceHub needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[server,dev]'
	$(BIN)/python -m compileall -q tracehub encoders workers frontend
	touch $@

# Snakemake, Spark and Airflow, which the examples and some tests really run. Their dependencies clash with the hub's.
engines: .venv/engines/installed .venv/airflow/installed

.venv/engines/installed: examples/requirements.txt
	$(PYTHON) -m venv .venv/engines
	.venv/engines/bin/pip install --quiet --requirement $<
	touch $@

.venv/airflow/installed: examples/requirements-airflow.txt pyproject.toml
	$(PYTHON) -m venv .venv/airflow
	.venv/airflow/bin/pip install --quiet --no-compile --requirement $< --editable .
	touch $@

demo: setup
	TRACEHUB_DATA_DIR=$${TRACEHUB_DATA_DIR:-.demo} $(BIN)/tracehub serve --demo --port $(PORT)

test: setup
	$(BIN)/pytest $(TESTS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

benchmark-accuracy: setup
	$(BIN)/python -m benchmarks.accuracy $(ONLY)

benchmark-speed: setup
	$(BIN)/python -m benchmarks.speed $(ONLY)

lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > requirements.lock
