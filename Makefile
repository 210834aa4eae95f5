PYTHON ?= python3
BIN := .venv/bin
PACKAGES := agent bootstrap cli data grid lab learning node protocol
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-slow soak lint bench pins

demo: .venv/installed
	$(BIN)/peermf demo

test: .venv/installed-dev
	$(BIN)/pytest -q

test-slow: .venv/installed-dev
	$(BIN)/pytest -q -m slow -rP

soak: .venv/installed
	$(BIN)/peermf soak $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-bench
	$(BIN)/peermf bench $(ARGS)

# Needs uv. Run it after changing a dependency in pyproject.toml.
pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

# The links show mypy and editors the folders under the name they are imported by.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	mkdir -p .venv/typing/peermf
	for package in $(PACKAGES); do ln -sfn ../../../$$package .venv/typing/peermf/$$package; done
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	touch $@
