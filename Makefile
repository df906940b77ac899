PYTHON ?= python3
BIN := .venv/bin
DEMO ?= cotaudit-demo

.PHONY: demo test lint pins

demo: .venv/.installed
	$(BIN)/cotaudit -C $(DEMO) demo

# Without cached bytecode, each worker and each process that a test starts would compile the package again.
test: .venv/.installed
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the pinned versions after a change to the dependencies in pyproject.toml.
pins: .venv/.installed
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet -o requirements.txt

.venv/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements.txt --editable .
	touch $@
