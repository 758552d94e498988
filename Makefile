PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := compiler reducer corpus fuzz cli

.PHONY: test lint types

$(VENV)/.dev: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

test: $(VENV)/.dev
	$(BIN)/pytest -n auto

lint: $(VENV)/.dev types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy must see the five folders under their installed name, so it reads them through a link.
types: $(VENV)/.dev
	tmp=$$(mktemp -d) && trap 'rm -r "$$tmp"' EXIT && ln -s "$$PWD" "$$tmp/cfgcut" && \
	mypy=$$(realpath $(BIN))/mypy && cd "$$tmp" && MYPYPATH="$$tmp" "$$mypy" \
	--config-file cfgcut/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" $(PACKAGES:%=-p cfgcut.%)

bench: $(VENV)/.dev
	@for name in $(BENCHMARKS); do echo "## $$name"; echo; \
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python bench/$$name.py || exit; done
