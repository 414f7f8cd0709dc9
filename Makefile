PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest
# test-lowest takes these at their versions in constraints.txt. An older torch is a download of several GB.
KEEP ?= torch
PYTEST ?= -n 2 --dist worksteal

.PHONY: demo test test-lowest lint

demo: .venv/installed
	$(BIN)/umsd run --out out/demo

test: lint
	$(BIN)/pytest -q $(PYTEST)

# The tests that need no real data, with each direct dependency at its lower bound in pyproject.toml.
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	grep -oE '"[a-z][][a-z0-9-]*>=[0-9.]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' \
		| grep -v -e '^$$' $(KEEP:%=-e ^%==) > $(LOWEST)/pins.txt
	$(if $(KEEP),grep $(KEEP:%=-e ^%==) constraints.txt >> $(LOWEST)/pins.txt)
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/pins.txt --editable '.[dev]'
	UMSD_DATA= $(LOWEST)/bin/pytest -q $(PYTEST)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
