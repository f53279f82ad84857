PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint docs benchmarks boards figures

run: $(VENV)/.installed
	$(BIN)/bench run --fusion mwsp,pum --noise jitter

test: $(VENV)/.dev $(VENV)/.neural
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/.dev $(VENV)/.neural
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed
	$(BIN)/python scripts/write_catalogue.py

benchmarks: $(VENV)/.peers
	$(BIN)/python -m benchmarks $(SECTIONS) $(if $(DATA),--data "$(DATA)")

boards: $(VENV)/.neural
	$(BIN)/python scripts/make_boards.py "$(DATA)" $(STEPS)

figures: $(VENV)/.dev
	$(BIN)/python scripts/write_figures.py "$(DATA)" $(STEPS)

$(VENV)/.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.dev $(VENV)/.neural $(VENV)/.peers: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/python -m pip install -q --group $*
	touch $@
