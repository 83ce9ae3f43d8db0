PYTHON ?= python3
BIN := .venv/bin

.PHONY: serve test test-packaging lint lock

serve: .venv/runtime
	$(BIN)/fitserve serve

test: .venv/development
	$(BIN)/pytest -n 2

test-packaging: .venv/development
	$(BIN)/pytest -n 2 -m packaging

lint: .venv/development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/runtime: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv/development: .venv/runtime
	$(BIN)/pip install --quiet --requirement requirements.lock
	touch $@

# Needs uv. Add UPGRADE=--upgrade to move to the newest versions.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate $(UPGRADE) \
		--all-extras --group dev pyproject.toml --output-file requirements.lock
