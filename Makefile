# Every target does the set-up that it needs. docs/development.md describes them.

PYTHON ?= python3
VENV ?= .venv
BUILD ?= build
DIST ?= dist
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CLANG ?= clang
CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
TIDY_NODES ?= 15000
JAX ?= jax
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= parser importers capture machine

BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
CMOCKA := $(abspath $(VENV))/cmocka
TILELENS := $(abspath $(VENV))/tilelens
C_SOURCES := $(wildcard src/*/*.c tests/c/*.c tests/fuzz/*.c)
C_HEADERS := $(wildcard include/*.h src/*/*.h tests/c/*.h tests/fuzz/*.h)
# JAX needs a later Python than tilesan does. WITH_JAX is empty where it cannot be had.
WITH_JAX := $(shell $(or $(wildcard $(BIN)/python),$(PYTHON)) -c \
    'import sys; print("yes" * (sys.version_info >= (3, 11)))')

# Only progress is hidden: the warnings and errors of CMake and the compiler go to standard error.
ifndef VERBOSE
.SILENT:
QUIET := >/dev/null
ERRORS_ONLY := --quiet --quiet
endif
PIP_INSTALL := "$(BIN)/python" -m pip install --disable-pip-version-check $(ERRORS_ONLY)
CONFIGURE := cmake -S . -G "Unix Makefiles" $(CMAKE_FLAGS) $(QUIET)
WITH_TESTS := -DTILESAN_TESTS=ON -DCMAKE_PREFIX_PATH="$(CMOCKA)/usr"
COMPILE := MAKEFLAGS= cmake --build "$(BUILD)" --parallel $(JOBS) $(QUIET)
PYTEST = $(PYTEST_PREFIX) python -m pytest $(addprefix -n,$(filter-out 1,$(JOBS))) $(PYTEST_FLAGS)

.PHONY: all core linked demo test test-c test-python test-pallas lint lint-python lint-c format \
    wheel bench fuzz clean cmocka
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all: linked $(VENV)/.has-triton $(if $(WITH_JAX),$(VENV)/.has-jax)
	$(if $(WITH_JAX),,echo "Leaving out Pallas: JAX needs Python 3.11 or later")

linked: core
	python tools/link_checkout.py "$(BUILD)"
	python -m compileall -q python/tilesan

core: $(VENV)/.has-tools
	test -e "$(BUILD)/libtilesan.so" || echo "Building the C core"
	$(CONFIGURE) -B "$(BUILD)"
	$(COMPILE) --target tilesan-replay
	cmake --install "$(BUILD)" --component python --prefix "$(CURDIR)/python" $(QUIET)

demo: all
	examples/demo triton $(if $(WITH_JAX),pallas)

test: all test-c test-python $(if $(WITH_JAX),$(VENV)/.has-helion test-pallas)

test-c: cmocka
	echo "Building the C core and its tests"
	$(CONFIGURE) -B "$(BUILD)" $(WITH_TESTS)
	$(COMPILE)
	cd "$(BUILD)" && ctest --parallel $(JOBS) --output-on-failure --no-tests=error --timeout 600 \
	    $(CTEST_FLAGS)

# Each of these two installs and imports only its own framework. PYTEST_FLAGS may name files.
test-python: linked $(VENV)/.has-triton $(VENV)/.has-test
	$(PYTEST) -o testpaths="tests/python tests/gluon"

test-pallas: linked $(VENV)/.has-jax $(VENV)/.has-test
	$(PYTEST) -o testpaths=tests/pallas

lint: lint-python lint-c

lint-python: $(VENV)/.has-lint
	ruff check
	ruff format --check
	mypy

# clang-tidy refuses the flags that only gcc knows, so it reads a configuration made for clang.
# That has one SIMD level, as the same sources would otherwise be read once for each.
# Nearly all its time goes on the few functions whose paths the analyser never exhausts: TIDY_NODES
# bounds that search.
lint-c: cmocka
	$(CLANG_FORMAT) --dry-run --Werror $(C_SOURCES) $(C_HEADERS)
	CC=$(CLANG) $(CONFIGURE) -B "$(BUILD)/tidy" $(WITH_TESTS) -DTILESAN_X86_64=OFF
	echo $(C_SOURCES) | xargs -n 1 -P $(JOBS) \
	    $(CLANG_TIDY) --quiet --extra-arg=-fno-caret-diagnostics -p "$(BUILD)/tidy" \
	    $(addprefix --extra-arg=,-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES))

format: $(VENV)/.has-lint
	ruff check --fix-only
	ruff format
	$(CLANG_FORMAT) -i $(C_SOURCES) $(C_HEADERS)

wheel: $(VENV)/.has-package
	echo "Building the source archive, and from it the wheel, in $(DIST)"
	python -m build $(ERRORS_ONLY) --outdir "$(DIST)"

bench: all $(VENV)/.has-bench $(VENV)/.has-tilelens
	$(if $(NEW),$(if $(BASE),,$(error NEW needs a BASE to be compared with)))
	python bench/run.py $(BASE) $(NEW) --tilelens "$(TILELENS)" --plot "$(BUILD)/performance.svg" \
	    $(BENCH_FLAGS)

fuzz: $(VENV)/.has-tools
	echo "Building the fuzzers"
	CC=$(CLANG) $(CONFIGURE) -B "$(BUILD)/fuzz" -DTILESAN_FUZZ=ON
	MAKEFLAGS= cmake --build "$(BUILD)/fuzz" --parallel $(JOBS) $(QUIET) \
	    --target $(addprefix fuzz_,$(FUZZ_TARGETS))
	tools/fuzz "$(BUILD)/fuzz" $(FUZZ_SECONDS) $(FUZZ_TARGETS)

clean:
	rm -rf "$(BUILD)" "$(DIST)" python/tilesan/libtilesan.so

cmocka: $(VENV)/.has-tools
	tools/get-cmocka "$(CMOCKA)"

$(VENV)/.has-tools: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10))' || \
	    { echo "tilesan needs Python 3.10 or later: name one with PYTHON=" >&2; exit 1; }
	echo "Setting up $(VENV)"
	test -x "$(BIN)/pip" || $(PYTHON) -m venv "$(VENV)"
	$(PIP_INSTALL) 'pip>=25.1'
	cmake --version >/dev/null 2>&1 || $(PIP_INSTALL) cmake
	touch $@

$(VENV)/.has-triton: $(VENV)/.has-tools
	tools/get-torch "$(BIN)/python"
	echo "Installing Triton"
	$(PIP_INSTALL) --group triton
	touch $@

$(VENV)/.has-jax: $(VENV)/.has-tools
	echo "Installing JAX"
	$(PIP_INSTALL) --group jax '$(JAX)'
	touch $@

# In a folder of its own, as it needs an older Triton.
$(VENV)/.has-tilelens: $(VENV)/.has-tools
	echo "Installing TileLens"
	rm -rf "$(TILELENS)"
	$(PIP_INSTALL) --target "$(TILELENS)" --group tilelens
	touch $@

# The other dependency groups of pyproject.toml.
$(VENV)/.has-%: $(VENV)/.has-tools
	echo "Installing the $* tools"
	$(PIP_INSTALL) --group $*
	touch $@
