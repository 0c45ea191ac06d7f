# Where the compiler and the libraries come from: debian, or conda, which needs no root.
FROM ?= $(if $(shell grep -s VERSION_CODENAME=bookworm /etc/os-release),debian,conda)
ifeq ($(FROM),conda)
export PATH := $(abspath .conda/bin):$(PATH)
endif

BIN := .venv/bin
PYTHON_READY := .venv/requirements.txt
TORCH_READY := .venv/torch/ready
VULKAN_READY := .venv/vulkan/ready
DEMO := build/demo
BENCH_ENV := build/bench-venv
BENCH_TORCH := build/bench-torch
SANITIZED := build/sanitize
QUICK := build/sanitize-quick
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# Files that git tracks, or would.
files = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))

.PHONY: build setup module wheel release unit-tests test sanitized-build sanitize sanitize-sample fuzz demo bench sweep lint format
.PHONY: from-debian from-conda micromamba

build: build/build.ninja
	cmake --build build

build/build.ninja: | from-$(FROM)
	cmake --preset default

from-debian:
	@scripts/install-packages build

from-conda: .conda/bin/mlir-tblgen
.conda/bin/mlir-tblgen: | micromamba
	scripts/install-from-conda $(abspath .conda)

# As packages-test, for the jobs that scripts/install-packages knows.
packages-%:
	@scripts/install-packages build $*

micromamba:
	@command -v micromamba >/dev/null || { echo "error: this needs micromamba, the one-file" \
	  "installer of conda-forge's packages: see https://mamba.readthedocs.io" >&2; exit 1; }

$(BIN)/pip: | from-$(FROM)
	python3 -m venv .venv

# All that the tests need. lathe itself needs no Python.
setup: micromamba packages-test $(PYTHON_READY) $(VULKAN_READY) $(TORCH_READY)

$(PYTHON_READY): requirements.txt tests/old_runtimes.txt | $(BIN)/pip
	$(BIN)/pip install --no-deps --disable-pip-version-check -r requirements.txt
	rm -rf .venv/old
	grep -v '^#' tests/old_runtimes.txt | while read -r runtime others; do \
	  $(BIN)/pip install --no-deps --disable-pip-version-check \
	    --target .venv/old/$$runtime $$runtime $$others || exit; \
	done
	cp requirements.txt $@

# PyPI's build of PyTorch needs CUDA's libraries, so the tests take conda-forge's for the CPU. Its
# Python is Debian's version, so that it can load the package's compiled part. Of scikit-image,
# only the photographs are used.
$(TORCH_READY): | micromamba $(PYTHON_READY)
	rm -rf $(@D)
	micromamba create -q -y -p $(abspath $(@D)) -c conda-forge python=3.11 pytorch-cpu=2.13 'torchvision=*=cpu*'
	$(@D)/bin/pip install --disable-pip-version-check timm==1.0.32 transformers==5.27.1 \
	  litert-lm-api==0.18.1 litert-lm-builder==0.18.1 ai-edge-litert==2.4.1
	$(@D)/bin/pip install --disable-pip-version-check --no-deps scikit-image==0.26.0 torchao==0.18.0 expecttest==0.3.0
	touch $@

# Debian's Mesa is too old for LiteRT's GPU accelerator, so the tests take conda-forge's software driver.
$(VULKAN_READY): | micromamba $(PYTHON_READY)
	rm -rf $(@D)
	micromamba create -q -y -p $(abspath $(@D)) -c conda-forge mesa-lavapipe
	touch $@

# The Python package's compiled part, beside its sources in python/tensorlathe.
module: build/build.ninja $(PYTHON_READY)
	cmake -B build -DLATHE_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(BIN)/python) --log-level=WARNING
	cmake --build build
	rm -f python/tensorlathe/_native*.so
	cmake --install build --component python --prefix python

# A wheel in dist/ for systems as new as this one, which needs nothing but NumPy. It reuses what the other targets compiled, and
# then takes its own settings out of their cache.
wheel: module
	rm -rf build/wheel
	$(BIN)/pip wheel --no-deps --no-build-isolation --config-settings build-dir=build -w build/wheel .
	cmake -B build -U CMAKE_INSTALL_PREFIX -U 'SKBUILD*' --log-level=WARNING
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair -w dist build/wheel/*.whl

# The static program and the wheel for each processor, in dist/, tested on glibc 2.28.
PROCESSORS ?= x86_64 aarch64
release: micromamba packages-release setup $(PROCESSORS:%=build/release/%/ready)
	for processor in $(PROCESSORS); do release/build $$processor build/release/$$processor || exit; done
	$(BIN)/pytest -q tests/release -k "$(subst $() , or ,$(PROCESSORS))"

build/release/%/ready: release/sysroot
	release/sysroot $* $(@D)
	touch $@

# The folder is configured again, in case GoogleTest has only now been installed.
unit-tests: packages-test build/build.ninja
	cmake -B build --log-level=WARNING
	cmake --build build --target lathe-unit-tests

test: setup wheel unit-tests
	build/bin/lathe-unit-tests --gtest_brief=1
	$(BIN)/lit -sv tests
	$(PYTEST)

$(SANITIZED)/build.ninja: | packages-sanitize
	cmake --preset sanitize

sanitized-build: $(SANITIZED)/build.ninja
	cmake --build $(SANITIZED)

# The tests of the command, on a build with sanitizers. They include each finding of the fuzzer.
sanitize: export LATHE = $(abspath $(SANITIZED)/bin/lathe)
sanitize: packages-test sanitized-build $(PYTHON_READY) $(VULKAN_READY)
	$(BIN)/lit -sv tests
	$(PYTEST) -m "not release" --ignore tests/python

$(QUICK)/build.ninja: | packages-sanitize packages-test
	cmake --preset sanitize-quick

# The unit tests and a sample of the others, with sanitizers, on a build that is quick to compile.
sanitize-sample: export LATHE = $(abspath $(QUICK)/bin/lathe)
sanitize-sample: $(QUICK)/build.ninja $(PYTHON_READY) $(VULKAN_READY)
	cmake --build $(QUICK) --target lathe lathe-unit-tests
	$(QUICK)/bin/lathe-unit-tests --gtest_brief=1
	$(BIN)/lit -sv tests
	$(PYTEST) -m "not release" --ignore tests/python --one-in 25

# FUZZ takes its flags, as in `make fuzz FUZZ="--minutes 1 tflite npz"`.
fuzz: sanitized-build build/fuzz/models/ready
	$(BIN)/python -m tools.fuzz $(FUZZ)

# The seeds are the models that the tests write.
build/fuzz/models/ready: | build setup
	mkdir -p build/fuzz
	$(PYTEST) --basetemp $(@D) -m "not release" --ignore tests/python
	$(PYTEST) --basetemp $(@D)/pytorch tests/pytorch
	touch $@

demo: export TF_CPP_MIN_LOG_LEVEL = 3
demo: build $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -c requirements.txt tensorflow-cpu ai-edge-litert
	$(BIN)/python examples/train_shapes.py $(DEMO)
	build/bin/lathe convert $(DEMO)/saved_model -o $(DEMO)/shapes.tflite
	$(BIN)/python examples/classify_shapes.py $(DEMO)

# PyTorch's peers and libraries of models. litert-torch fails on GELU with a newer JAX.
$(BENCH_TORCH)/ready: | $(TORCH_READY)
	$(dir $(TORCH_READY))bin/python -m venv --system-site-packages $(@D)
	$(@D)/bin/pip install --disable-pip-version-check transformers litert-torch jax==0.10.2 pnnx
	touch $@

# SWEEP takes its flags, as in `make sweep SWEEP=--again`.
sweep: setup build $(BENCH_TORCH)/ready
	$(BIN)/python -m bench.pytorch.sweep $(SWEEP)

# BENCH takes its flags, as in `make bench BENCH="--parts ops weights"`.
bench: export TF_CPP_MIN_LOG_LEVEL = 3
bench: setup module $(BENCH_TORCH)/ready
	cmake --build build --target lathe-through-library
	PYTHONPATH=python $(BIN)/python -m bench.speed $(BENCH)

$(BENCH_ENV)/ready: requirements.txt bench/requirements.txt
	python3 -m venv $(BENCH_ENV)
	$(BENCH_ENV)/bin/pip install --no-deps --no-compile --disable-pip-version-check $(addprefix -r ,$^)
	touch $@

$(BENCH_ENV)/transformers4/ready: bench/quantization/transformers4.txt $(BENCH_ENV)/ready
	rm -rf $(@D)
	$(BENCH_ENV)/bin/pip install --no-deps --no-compile --disable-pip-version-check --target $(@D) -r $<
	touch $@

# It downloads six trained models from Hugging Face. eSpeak NG speaks the sentences that Whisper hears.
.PHONY: bench-quantization
bench-quantization: build $(BENCH_ENV)/transformers4/ready $(TORCH_READY)
	command -v espeak-ng || { sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	  $$sudo apt-get update && $$sudo apt-get install -y --no-install-recommends espeak-ng; }
	TF_CPP_MIN_LOG_LEVEL=3 $(BENCH_ENV)/bin/python -m bench.quantization

# clang-tidy reads the headers that the build generates, and its cache the build's lists of them.
lint: packages-lint module unit-tests
	@echo clang-format; clang-format-22 --dry-run --Werror $(call files,'*.cpp' '*.h')
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy $(call files,'*.py' '*.pyi' ':!tests')
	@$(BIN)/python scripts/tidy.py $(call files,'*.cpp')

format: packages-lint $(PYTHON_READY)
	@clang-format-22 -i $(call files,'*.cpp' '*.h')
	$(BIN)/ruff format

build/docs-venv/ready: docs/requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install -q --no-deps --disable-pip-version-check -r $<
	touch $@

# The manual as a site, in build/site.
.PHONY: docs
docs: build/docs-venv/ready
	build/docs-venv/bin/mkdocs build
