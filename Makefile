PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PACKAGES := base compiler reducer targets corpus fuzz cli
BENCHMARKS ?= headline

.PHONY: demo test test-lowest lint types bench

# Status 1 from `fuzz` means that it found something, which here is success.
demo: $(VENV)/.core
	"$(BIN)/cfgcut" fuzz --target llvm-spirv --option validator=none --max-findings 1 --time 2m \
	--out demo || test $$? = 1
	@echo; cat demo/fixtures/*/module.cfg; echo
	"$(BIN)/cfgcut" replay demo/fixtures

test: $(VENV)/.dev
	"$(BIN)/python" -m compileall -q -x fixtures $(PACKAGES)
	"$(BIN)/pytest" -n auto

# The tests, with each dependency at the lowest version that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	grep -oE '"[a-z][][a-z0-9-]*>=[0-9.]+' pyproject.toml | tr -d '"' | \
	sed -e 's/\[.*\]//' -e 's/>=/~=/' -e 's/~=[0-9]*$$/&.0/' -e 's/~=[0-9]*\.[0-9]*$$/&.0/' \
	>.venv-lowest/constraints.txt
	.venv-lowest/bin/pip install --quiet -c .venv-lowest/constraints.txt --editable '.[dev]'
	.venv-lowest/bin/pytest -n auto

lint: $(VENV)/.dev types
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .

# mypy must see the folders under their installed name, so it reads them through a link.
types: $(VENV)/.dev
	tmp=$$(mktemp -d) && trap 'rm -r "$$tmp"' EXIT && ln -s "$(CURDIR)" "$$tmp/cfgcut" && \
	cd "$$tmp" && MYPYPATH="$$tmp" "$(BIN)/mypy" --config-file cfgcut/pyproject.toml \
	--cache-dir "$(CURDIR)/.mypy_cache" $(PACKAGES:%=-p cfgcut.%)

bench: $(VENV)/.dev
	"$(BIN)/python" -m compileall -q -x fixtures $(PACKAGES)
	@for name in $(BENCHMARKS); do echo "## $$name"; echo; \
	PATH="$(BIN):$$PATH" "$(BIN)/python" bench/$$name.py || exit; done

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.core
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
