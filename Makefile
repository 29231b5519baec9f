# Every target does the set-up that it needs. docs/development.md describes them.

PYTHON ?= python3
VENV ?= .venv
BUILD ?= build
DIST ?= dist
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy

BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
PIP_INSTALL := "$(BIN)/python" -m pip install --quiet --disable-pip-version-check
CONFIGURE := cmake -S . --log-level=WARNING $(CMAKE_FLAGS)
C_SOURCES := $(wildcard src/*/*.c tests/c/*.c)
C_HEADERS := $(wildcard include/*.h src/*/*.h src/*/*.inc tests/c/*.h)

.PHONY: all core demo test test-c test-python lint format wheel bench clean configure-tests
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all: core $(VENV)/.has-run
	@python tools/link_checkout.py

core: $(VENV)/.has-tools
	$(CONFIGURE) -B $(BUILD)
	cmake --build $(BUILD) --parallel $(JOBS) --target tilesan
	cmake --install $(BUILD) --prefix "$(CURDIR)/python"

demo: all
	@examples/demo

test: test-c test-python

test-c: configure-tests
	cmake --build $(BUILD) --parallel $(JOBS)
	cd $(BUILD) && ctest --parallel $(JOBS) --output-on-failure --no-tests=error --timeout 600

test-python: all $(VENV)/.has-test
	pytest --numprocesses $(JOBS) $(PYTEST_FLAGS)

lint: $(VENV)/.has-lint configure-tests
	ruff check
	ruff format --check
	mypy
	@$(CLANG_FORMAT) --dry-run --Werror $(C_SOURCES) $(C_HEADERS)
	@echo $(C_SOURCES) | xargs -n 1 -P $(JOBS) $(CLANG_TIDY) --quiet -p $(BUILD)

format: $(VENV)/.has-lint
	ruff check --fix-only
	ruff format
	@$(CLANG_FORMAT) -i $(C_SOURCES) $(C_HEADERS)

wheel: $(VENV)/.has-package
	python -m build --outdir $(DIST)

bench: all
	@python bench/run.py $(BASE) $(if $(BASE),$(NEW))

clean:
	rm -rf $(BUILD) $(DIST) python/tilesan/libtilesan.so

configure-tests: $(VENV)/.has-tools
	tools/get-cmocka "$(abspath $(VENV))/cmocka"
	$(CONFIGURE) -B $(BUILD) -DTILESAN_TESTS=ON -DCMAKE_PREFIX_PATH="$(abspath $(VENV))/cmocka/usr"

$(VENV)/.has-tools: pyproject.toml
	test -x "$(BIN)/pip" || $(PYTHON) -m venv "$(VENV)"
	$(PIP_INSTALL) 'pip>=25.1'
	cmake --version >/dev/null 2>&1 || $(PIP_INSTALL) cmake
	@touch $@

$(VENV)/.has-run: $(VENV)/.has-tools
	tools/get-torch "$(BIN)/python"
	$(PIP_INSTALL) --group run
	@touch $@

# The other dependency groups of pyproject.toml.
$(VENV)/.has-%: $(VENV)/.has-tools
	$(PIP_INSTALL) --group $*
	@touch $@
