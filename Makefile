PYTHON ?= python3
BIN := .venv/bin
TORCH ?= torch==2.13.0

.PHONY: demo test test-lowest test-deep lint docs examples figures jordan bench

demo: .venv/installed
	$(BIN)/neurorl demo --out results/demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --ignore tests/deep

# The engine, the readers and the statistics, on the oldest libraries that pyproject.toml allows.
test-lowest: .venv/lowest/installed
	.venv/lowest/bin/pytest -q -n 2 tests/engine tests/io tests/recordings/test_readers.py \
		tests/evaluation

# Stable-Baselines3's algorithms. `make test` leaves these out, so that it needs no PyTorch.
test-deep: .venv/installed-deep
	$(BIN)/pytest -q tests/deep

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Any warning, such as a broken link, is an error.
docs: .venv/installed-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs \
		--doctree-dir build/doctrees . build/docs
	cp build/docs/README.html build/docs/index.html

# What the manual's examples print and draw.
examples: .venv/installed-dev
	$(BIN)/python docs/remake.py
	$(BIN)/python docs/demo.py

figures: .venv/installed-dev
	$(BIN)/python figures/redraw.py

# The scores behind figures/jordan2020.png. It takes about an hour of one core, and resumes.
jordan: .venv/installed-dev
	$(BIN)/python benchmarks/experiments_jordan.py
	$(BIN)/python figures/redraw.py jordan2020

bench: .venv/installed-dev
	$(BIN)/python benchmarks/timings.py

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed

.venv/installed-deep: .venv/installed-dev
	$(BIN)/python -m pip install --quiet $(TORCH)
	$(BIN)/python -m pip install --quiet --editable ".[deep]"
	touch $@

.venv/lowest/installed: pyproject.toml | $(BIN)/python
	$(PYTHON) -m venv --clear .venv/lowest
	$(BIN)/python .ci/lowest.py > .venv/lowest/pins.txt
	.venv/lowest/bin/python -m pip install --quiet --constraint .venv/lowest/pins.txt --editable ".[test]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
