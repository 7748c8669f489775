PYTHON ?= python3
# Left to choose, pip takes the newest PyTorch, with gigabytes of CUDA. Another version gets its own environment.
TORCH := 2.13.0
VENV := .venv$(addprefix -,$(filter-out 2.13.0,$(TORCH)))
BIN := $(VENV)/bin
SOURCE := dialects passes lowering frontend runtime tools

.PHONY: demo test test-no-libdnnl test-models test-mlir test-arm conformance fuzz lint bench llama-cpp clean

demo: $(VENV)/.models
	$(BIN)/python examples/resnet50.py

# The workers share the cores, so their idle OpenMP threads must not spin.
test: $(VENV)/.installed
	$(BIN)/lit -sv tests/filecheck
	OMP_WAIT_POLICY=passive $(BIN)/pytest -q -n auto --maxprocesses 8

test-no-libdnnl:
	FXDNN_LIBDNNL=none $(MAKE) test

test-models: $(VENV)/.models
	$(BIN)/pytest -q -m download

# No wheel has mlir-opt.
CONDA ?= micromamba
test-mlir: $(VENV)/.mlir build/mlir/bin/mlir-opt
	PATH="$(abspath $(BIN)):$(abspath build/mlir/bin):$$PATH" $(BIN)/pytest -q -m mlir tests/lowering/to_linalg $(ARGS)

build/mlir/bin/mlir-opt:
	$(CONDA) create -y -q -p $(abspath build/mlir) --override-channels -c conda-forge 'mlir=21'

test-arm: $(VENV)-arm/.installed
	OMP_WAIT_POLICY=passive ARM_VENV=$(abspath $(VENV)-arm) $(BIN)/pytest -q -m arm tests/arm $(ARGS)

conformance: $(VENV)/.models
	OMP_WAIT_POLICY=passive PYTHONPATH=tests/helpers $(BIN)/python tests/conformance.py $(ARGS)
	OMP_WAIT_POLICY=passive $(BIN)/pytest -q -n auto --maxprocesses 8 -m slow

FIRST ?= 0
COUNT ?= 1000
ISA ?= native
fuzz: $(VENV)/.installed
	PYTHONPATH=tests:tests/helpers $(BIN)/python -m fuzz --first $(FIRST) --count $(COUNT) --isa $(ISA) $(ARGS)

# mypy and import-linter do not see through an editable install, so they get the tree as a wheel has it.
lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint && cp -r api build/lint/fxdnn && cp -r $(SOURCE) build/lint/fxdnn
	cd build/lint && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache fxdnn
	cd build/lint && ../../$(BIN)/lint-imports --no-cache ../../pyproject.toml

BENCHMARKS ?= models overhead shapes half int8 precision weight_only padding decoding generation training recurrent ranking many_cores startup
bench: $(VENV)/.bench $(if $(filter generation,$(BENCHMARKS)),llama-cpp)
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py $(ARGS) || exit; done

# The peer of benchmarks/generation.py. It needs a C++ compiler, and is built once.
llama-cpp: $(VENV)/.bench
	PATH="$(abspath $(BIN)):$$PATH" benchmarks/build-llama-cpp build/llama-cpp

clean:
	rm -rf build $(VENV) $(VENV)-arm

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q 'torch==$(TORCH)' -e '.[test,lint]'
	touch $@

$(VENV)-arm/.installed: pyproject.toml tests/arm/install.sh tests/arm/python.sh | $(VENV)/.installed
	tests/arm/install.sh $(VENV)-arm $(BIN)/python $(TORCH)
	touch $@

$(VENV)/.models $(VENV)/.mlir $(VENV)/.bench: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/pip install -q 'torch==$(TORCH)' -e '.[$*]'
	touch $@
