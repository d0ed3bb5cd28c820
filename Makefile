PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all test-bounds lint bench

demo: .venv/.core
	$(BIN)/everlearn demo

test: .venv/.test
	$(BIN)/pytest -m "not extras"

test-all: .venv/.test-all
	$(BIN)/pytest

# Cached kernels ignore the flag, so these are compiled afresh, into a folder of their own.
test-bounds: .venv/.test
	rm -rf .bounds_cache
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR="$(CURDIR)/.bounds_cache" $(BIN)/pytest -m "not extras" \
		tests/kernels tests/methods tests/monitor tests/tables tests/test_battery.py tests/regression/test_every_preset.py

lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	for name in night wide mlp tril3 reading; do $(BIN)/python benchmarks/$$name.py || exit; done
	$(if $(DATA),$(BIN)/python benchmarks/speed.py $(DATA))

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.test .venv/.test-all .venv/.lint .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
