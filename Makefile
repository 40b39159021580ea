# Needs Python 3.11 or newer. Everything else is installed into .venv, at the locked versions.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock

.PHONY: run install test benchmarks lint format client-types lock

run: $(VENV)/.runtime  ## Serve on http://127.0.0.1:8000; pass options as ARGS="--port 8001"
	$(BIN)/riata serve $(ARGS)

install: $(VENV)/.runtime

test: $(VENV)/.dev
	$(BIN)/pytest $(ARGS)

benchmarks: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

client-types: $(VENV)/.dev  ## Rewrite client/riata/types.py from the OpenAPI document
	$(BIN)/python client/generate_types.py client/riata/types.py

lock: | $(BIN)/python  ## Follow pyproject.toml; ARGS=--upgrade also moves to the newest versions
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --quiet \
		--no-header --no-annotate --output-file requirements.lock $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Riata needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.runtime: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q api_schemas client service solvers
	touch $@

$(VENV)/.dev: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ $(VENV)/.runtime

.env:  ## Random secrets for the compose file's cluster profile
	umask 077 && $(PYTHON) -c 'import secrets; [print(f"{name}={secrets.token_hex(24)}") for name in ("RIATA_ADMIN_KEYS", "POSTGRES_PASSWORD", "S3_PASSWORD")]' > $@
