PYTHON ?= python3
MODEL ?= HuggingFaceTB/SmolLM2-360M-Instruct
INSTALL = -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
SOURCES = pyproject.toml constraints.txt

.PHONY: serve test lint test-slow test-native
.PRECIOUS: %/bin/python

serve: .venv/.has-ingle
	.venv/bin/ingle serve --model $(MODEL) $(ARGS)

test: .venv/.has-test
	.venv/bin/pytest $(ARGS)

lint: .venv/.has-lint
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# These two have environments of their own: the default one has no torch and one engine build.
test-slow: .venv-reference/.has-all
	.venv-reference/bin/pytest -m 'slow or reference' $(ARGS)

test-native: .venv-native/.has-all
	.venv-native/bin/pytest tests/backends $(ARGS)

%/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	"Ingle needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $* || (rm -rf $* && false)

.venv/.has-ingle: $(SOURCES) | .venv/bin/python
	.venv/bin/python $(INSTALL) .
	@touch $@

.venv/.has-%: $(SOURCES) | .venv/bin/python
	.venv/bin/python $(INSTALL) '.[$*]'
	@touch $@ .venv/.has-ingle

.venv-%/.has-all: $(SOURCES) | .venv-%/bin/python
	.venv-$*/bin/python $(INSTALL) '.[test,$*]'
	@touch $@
