PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint figures bench

demo: .venv/installed
	$(BIN)/neurorl demo --out results/demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

figures: .venv/installed-dev
	$(BIN)/python figures/redraw.py

bench: .venv/installed-dev
	$(BIN)/python benchmarks/fit_speed.py
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/scaling.py

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed

$(BIN)/python:
	$(PYTHON) -m venv .venv
