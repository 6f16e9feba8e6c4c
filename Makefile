PYTHON ?= python3
PEERS_PYTHON ?= python3.14
BIN := .venv/bin

.PHONY: demo test lint bench

# The 97-row example by gradient descent, with its pictures and its report in demo/.
demo: .venv/with-core
	mkdir -p demo
	$(BIN)/fitline fit examples/ex1data1.txt --learning-rate 0.01 --epochs 2000 \
		--plots demo --report demo/report.html

test: .venv/with-test
	$(BIN)/pytest

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY=words runs just the benchmarks whose names hold them.
bench: .venv/with-bench .venv/peers/installed
	$(BIN)/python benchmarks/run.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

.venv/peers/installed: pyproject.toml | $(BIN)/python
	$(PEERS_PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --group peers
	touch $@
