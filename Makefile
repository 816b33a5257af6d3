VENV ?= .venv
PYTHON ?= python3

.PHONY: demo test lint

demo: $(VENV)/.serving
	$(VENV)/bin/angionode demo

test: $(VENV)/.testing
	$(VENV)/bin/python -m pytest

lint: $(VENV)/.testing
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.serving: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable .
	touch $@

$(VENV)/.testing: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable ".[dev,train]"
	touch $@
