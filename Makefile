PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PORT ?= 8000
SEED ?= $(shell date +%s)
# One more than the cores, since tests often wait for a server.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
PYTEST := $(BIN)/pytest --numprocesses $(WORKERS) --maxprocesses 4 --dist worksteal
QUICK := tests/docs tests/model_store \
	$(filter-out %/test_recalibration.py, $(wildcard tests/scarf_core/test_*.py)) \
	$(addprefix tests/app/test_, $(addsuffix .py, access faults keys requests routing)) \
	$(addprefix tests/training/, test_config.py data/test_cells.py data/test_file_forms.py)

.PHONY: install demo test kernels quick fuzz lint docs hooks lock versions

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --requirement requirements.lock
	touch $@

demo: install
	$(BIN)/scarf demo --port $(PORT)

test: $(VENV)/.installed-dev
	$(MAKE) --jobs 2 lint kernels
	$(PYTEST)

# Compiled once and beside the linters, or every test process would compile them.
kernels: $(VENV)/.installed-dev
	$(BIN)/python -c "from tests.models import small_version; small_version(family='blend')"

quick: $(VENV)/.installed-dev
	$(PYTEST) $(QUICK)

# Numba's cache does not tell kernels that check their bounds from those that do not.
fuzz: $(VENV)/.installed-dev
	SCARF_FUZZ_EXAMPLES=$${SCARF_FUZZ_EXAMPLES:-1000} \
		NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(abspath .bounds_cache) \
		$(BIN)/pytest tests/fuzz --hypothesis-seed=$(SEED) -o faulthandler_timeout=900

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python -m docs.generate

hooks: $(VENV)/.installed-dev
	$(BIN)/pre-commit install

# Each end of the declared range: a Python, and how uv is to choose the dependencies.
versions:
	$(PYTHON) -m venv build/uv
	build/uv/bin/python -m pip install --quiet --upgrade uv
	PATH="$(abspath build/uv/bin):$$PATH" tests/versions/run 3.11 lowest-direct
	PATH="$(abspath build/uv/bin):$$PATH" tests/versions/run 3.14 highest

# Needs uv.
lock:
	uv pip compile pyproject.toml --quiet --universal --all-extras --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.lock
