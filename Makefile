PYTHON ?= python3
VENV ?= .venv
MODEL ?= HuggingFaceTB/SmolLM2-360M-Instruct
BIN := $(VENV)/bin

.PHONY: serve test test-all lint bench

serve: $(VENV)/.installed
	$(BIN)/ingle serve --model $(MODEL) $(ARGS)

test: $(VENV)/.with-test
	$(BIN)/pytest $(ARGS)

test-all: $(VENV)/.with-test $(VENV)/.with-reference
	$(BIN)/pytest -m 'slow or reference' $(ARGS)

lint: $(VENV)/.with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
