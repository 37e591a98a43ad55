PYTHON ?= $(firstword $(foreach p,python3 python3.13 python3.12 python3.11,$(shell \
	$(p) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) and print("$(p)")' 2>/dev/null)))
# The CUDA build of TensorFlow where an NVIDIA driver answers, except on Arm, which has none.
# Override with TENSORFLOW=cpu or cuda.
TENSORFLOW ?= $(shell test $$(uname -m) = x86_64 && nvidia-smi -L 2>/dev/null | grep -q '^GPU' && echo cuda || echo cpu)

VENV := .venv
BIN := $(VENV)/bin
# A virtual environment does not survive a move, so its stamp names the folder too.
READY := $(VENV)/ready-$(TENSORFLOW)-$(firstword $(shell pwd -P | cksum))
# PyTorch's CUDA libraries would overwrite TensorFlow's, so beside those it gets an environment of its own.
TORCH_VENV := $(if $(filter cuda,$(TENSORFLOW)),.venv-torch,$(VENV))
OFFLINE_VENV := .venv-offline
# What `make wheelhouse` brings along: built-in data sets, and the configs of these models on the Hub.
DATASETS ?= mnist fashion_mnist cifar10 ptb
MODELS ?=
# The tests of one file share their runs. Status 5 below means that ARGS chose none of those that run alone.
SIDE_BY_SIDE := --numprocesses 3 --dist loadfile --no-loadscope-reorder
# Lets the tests shorten the start of each Python process that they cause.
add_startup = cp tests/startup.pth "$$(echo $(1)/lib/python*)/site-packages/trainmark_tests.pth"

.PHONY: run quick setup torch trainers test test-quick wheelhouse offline test-gpu bench docs lint format pins

run: $(READY)
	$(BIN)/snakemake --logger trainmark --cores 8 $(ARGS)

quick: $(READY)
	$(BIN)/snakemake --logger trainmark --cores 8 --configfile examples/quick.yaml $(ARGS)

setup: $(READY)

torch:
	@$(MAKE) --no-print-directory VENV=$(TORCH_VENV) TENSORFLOW=cpu $(TORCH_VENV)/has-torch

# PyTorch, and on top of it transformers and Lightning, which only tests and benchmarks need.
trainers:
	@$(MAKE) --no-print-directory VENV=$(TORCH_VENV) TENSORFLOW=cpu $(TORCH_VENV)/has-trainers

test: trainers
	$(call add_startup,$(TORCH_VENV))
	$(TORCH_VENV)/bin/pytest $(SIDE_BY_SIDE) -m "not alone and not gpu" $(ARGS)
	$(TORCH_VENV)/bin/pytest -m alone $(ARGS) || test $$? = 5

test-quick: $(READY)
	$(call add_startup,$(VENV))
	$(BIN)/pytest $(SIDE_BY_SIDE) -m "not tensorflow and not torch and not slurm and not gpu" $(ARGS)

# For a machine without internet. PYTHON must have the version that it has there.
wheelhouse: TOOLS := wheelhouse/.tools
wheelhouse:
	rm -rf wheelhouse
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/pip wheel $(addprefix --constraint envs/,pins.txt torch.txt trainers.txt) --wheel-dir wheelhouse \
		".[hf,test$(EXTRAS:%=,%)]" editables hatchling
	$(TOOLS)/bin/pip wheel --requirement envs/horovod-tools.txt --wheel-dir wheelhouse
	$(TOOLS)/bin/pip install --quiet --no-compile --no-index --find-links wheelhouse \
		--requirement envs/horovod-tools.txt wheelhouse/trainmark-*.whl huggingface-hub
	$(TOOLS)/bin/pip download --no-deps --no-build-isolation --no-binary horovod --require-hashes \
		--requirement envs/horovod-source.txt --dest wheelhouse
	mkdir -p wheelhouse/cache/trainmark wheelhouse/hub
	set -e; for name in $(DATASETS); do XDG_CACHE_HOME="$$PWD/wheelhouse/cache" $(TOOLS)/bin/python -m trainmark.prepare $$name; done
	set -e; for name in $(MODELS); do $(TOOLS)/bin/hf download $$name config.json --cache-dir wheelhouse/hub; done
	rm -rf $(TOOLS)
	echo "$(EXTRAS)" > wheelhouse/extras

offline: $(OFFLINE_VENV)/ready
	$(OFFLINE_VENV)/bin/python -m trainmark.prepare.wheelhouse

GPU_PYTHONS := $(or $(wildcard .venv/bin/python .venv-torch/bin/python),$(OFFLINE_VENV)/bin/python)
test-gpu: $(if $(wildcard .venv/bin/python),,offline)
	set -e; for python in $(GPU_PYTHONS); do $$python -m pytest tests/gpu $(ARGS); done

bench: trainers
	$(TORCH_VENV)/bin/python -m benchmarks $(ARGS)

docs: $(READY)
	$(BIN)/mkdocs build

lint: $(READY) docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile rules
	$(BIN)/python -m manual

# Needs uv. Keeps the versions in envs/pins.txt; ARGS=--upgrade renews them.
pins:
	uv pip compile pyproject.toml --extra cpu --extra cuda --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file envs/pins.txt $(ARGS)
	uv pip compile envs/trainers.in --constraints envs/pins.txt --excludes envs/torch.txt --universal \
		--python-version 3.11 --no-header --no-annotate --quiet --output-file envs/trainers.txt $(ARGS)
	uv pip compile envs/tensorflow-2.15.in --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file envs/tensorflow-2.15.txt $(ARGS)

$(READY): pyproject.toml envs/pins.txt
	@test -n "$(PYTHON)" || { echo "trainmark needs Python 3.11 to 3.13. Name one: make PYTHON=..."; exit 1; }
	test -e $@ || $(PYTHON) -m venv $(if $(wildcard $(VENV)/ready-*),--clear) $(VENV)
	$(BIN)/python -m pip install --constraint envs/pins.txt --editable ".[$(TENSORFLOW),dev]"
	test -e $(BIN)/horovodrun || install envs/horovodrun $(BIN)/
	$(BIN)/python -m compileall -q scripts
	touch $@

$(VENV)/has-torch: $(READY) envs/torch.txt
	$(BIN)/python -m pip install --constraint envs/pins.txt --requirement envs/torch.txt
	touch $@

# With PyTorch's pin beside them, none of these can make pip replace it.
$(VENV)/has-trainers: $(VENV)/has-torch envs/trainers.txt
	$(BIN)/python -m pip install --constraint envs/pins.txt --requirement envs/torch.txt --requirement envs/trainers.txt
	touch $@

# Sees the packages of PYTHON, such as its PyTorch, and adds what they lack without changing them.
$(OFFLINE_VENV)/ready: pyproject.toml $(wildcard wheelhouse/extras)
	@test -e wheelhouse/extras || { echo "Run make setup, or bring wheelhouse/ from make wheelhouse on a machine with internet."; exit 1; }
	$(PYTHON) -m venv --clear --without-pip $(OFFLINE_VENV)
	$(PYTHON) -c 'import site; print(*(f"import site; site.addsitedir({p!r})" for p in site.getsitepackages()), sep="\n")' \
		> "$$(echo $(OFFLINE_VENV)/lib/python*)/site-packages/outer.pth"
	$(OFFLINE_VENV)/bin/python "$$(echo wheelhouse/pip-*.whl)/pip" install --no-index --find-links wheelhouse \
		--editable ".[hf,test$$(sed 's/^./,&/' wheelhouse/extras)]"
	test -e $(OFFLINE_VENV)/bin/horovodrun || install envs/horovodrun $(OFFLINE_VENV)/bin/
	touch $@
