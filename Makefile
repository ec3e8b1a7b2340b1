PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-system lint benchmark

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dataworth needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo: setup
	@$(BIN)/dataworth demo

test: setup
	$(BIN)/pytest

# Airflow's Spark provider brings a pyspark of its own, so it gets its own environment.
.venv-airflow/installed: deploy/airflow/requirements.txt
	$(PYTHON) -m venv .venv-airflow
	.venv-airflow/bin/pip install --quiet --requirement $<
	@touch $@

test-system: setup .venv-airflow/installed
	$(BIN)/pytest -m system

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: setup
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks $(ONLY)
