# `make demo` and `make test` set up all that they need: Rust, Python 3.11+ and make are enough.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# A folder of reference cases with their runners. It is optional and not part of the project.
REFERENCE ?= ../shared/reference

# With the module's profile and features, the Rust tests reuse its build.
CRATES := --release --workspace --exclude remflow-bench --exclude remflow-fuzz

PYTEST_FLAGS := --quiet --numprocesses 2

# The oldest NVRTC that remflow promises, and the one of PyTorch's CUDA 13.0 build.
NVRTC_12 := target/nvrtc/12.0.76/nvidia/cuda_nvrtc/lib
NVRTC_13 := target/nvrtc/13.0.88/nvidia/cu13/lib

KIT := dist/gpu-kit

# Many tests start a Python of their own, and each would compile pandas anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: build demo docs test test-cuda test-lapack test-full gpu-kit lint lint-rust lint-python generated

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	touch $@

build: $(VENV)/installed
	VIRTUAL_ENV="$(abspath $(VENV))" $(BIN)/maturin develop --release --quiet --skip-install

demo: build
	$(BIN)/python examples/quick_start.py

docs: build
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . site
	@echo "Open site/docs/index.html"

test: build
	cargo test --locked $(CRATES)
	target/release/examples/fit
	$(BIN)/python -m pytest $(PYTEST_FLAGS)

$(NVRTC_12): | $(VENV)/installed
	$(BIN)/python -m pip install --quiet --target target/nvrtc/12.0.76 nvidia-cuda-nvrtc-cu12==12.0.76

$(NVRTC_13): | $(VENV)/installed
	$(BIN)/python -m pip install --quiet --target target/nvrtc/13.0.88 nvidia-cuda-nvrtc==13.0.88

# The CUDA kernels without a GPU: compiled by NVRTC, and run on the stand-in. Needs Linux and g++.
test-cuda: build $(NVRTC_12) $(NVRTC_13)
	LD_LIBRARY_PATH=$$(realpath $(VENV)/lib/*/site-packages/nvidia/cu13/lib) \
		REMFLOW_OLD_NVRTC="$(abspath $(NVRTC_12)):$(abspath $(NVRTC_13))" \
		cargo test --locked $(CRATES) --tests -- --ignored
	tools/gpu/emulate $(BIN)/python -m pytest $(PYTEST_FLAGS) remflow-py/tests/gpu

# A folder in which tools/gpu/validate runs without Rust or a network. KIT_PACKAGES names what the
# other machine lacks, such as "pytest pandas nvidia-cuda-nvrtc"; KIT_PYTHON is its version of Python.
gpu-kit: $(VENV)/installed
	rm -rf $(KIT)
	VIRTUAL_ENV="$(abspath $(VENV))" $(BIN)/maturin build --release --locked --quiet --out $(KIT)/wheels
	cp --parents --recursive pyproject.toml tools/gpu/validate tools/gpu/emulate tools/gpu/stand_in \
		benchmarks/*.py $(addprefix remflow-py/tests/,conftest.py brute_force/*.py helpers/*.py gpu/*.py) \
		$(KIT)
ifneq ($(KIT_PACKAGES),)
	$(BIN)/python -m pip download --quiet --only-binary :all: --dest $(KIT)/wheels \
		$(addprefix --python-version ,$(KIT_PYTHON)) $(KIT_PACKAGES)
endif
	du --summarize --human-readable $(KIT)

# Needs OpenBLAS, such as Debian's libopenblas-dev. The kernels do not use it, so nothing is optimised.
test-lapack:
	CARGO_PROFILE_DEV_OPT_LEVEL=0 cargo test --locked --package remflow-core --features lapack \
		--lib --tests -- --skip evaluate:: --skip simd::

test-full: test test-cuda test-lapack
	cargo clippy --locked --package remflow-core --features polars --all-targets -- -D warnings
	cargo test --locked --package remflow-core --features polars --test by_hand
ifneq ($(wildcard $(REFERENCE)/scale),)
	$(BIN)/python $(REFERENCE)/check_fits.py --cases $(REFERENCE)/scale --verbose
else
	@echo "Skipped the large reference fits: there is no $(REFERENCE)/scale"
endif

lint: lint-rust lint-python

lint-rust:
	$(PYTHON) tools/check_layers.py
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

lint-python: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest remflow._native
	$(BIN)/python tools/generate.py --check

# Rewrites what is made from the registry of effects, the benchmarks' results and the examples.
generated: build
	$(BIN)/python tools/generate.py
	$(BIN)/python tools/run_examples.py
