VENV ?= .venv
PYTHON ?= python3

.PHONY: demo test lint docs

demo: $(VENV)/.serving
	$(VENV)/bin/angionode demo

test: $(VENV)/.testing
	$(VENV)/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.testing
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

docs: $(VENV)/.serving
	$(VENV)/bin/python -m angionode.settings.reference docs/configuration.md

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.serving: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable .
	touch $@

$(VENV)/.testing: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable ".[dev,train]"
	touch $@
