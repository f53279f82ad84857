PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint docs benchmarks boards

run: $(VENV)/.installed
	$(BIN)/bench run --fusion mwsp,pum --noise jitter

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed
	$(BIN)/python scripts/write_catalogue.py

benchmarks: $(VENV)/.peers
	$(BIN)/python -m benchmarks $(SECTIONS) $(if $(GRID),--grid "$(GRID)")

boards: $(VENV)/.installed
	$(BIN)/python scripts/publish.py "$(GRID)"

$(VENV)/.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.dev $(VENV)/.peers: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/python -m pip install -q --group $*
	touch $@
