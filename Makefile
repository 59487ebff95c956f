PYTHON ?= python3
# Another CUDA build of torch, as in `make setup CUDA=cu134`. See docs/gpu.md.
CUDA =
CUDA_BUILDS = cu132 cu134 cu135
ifneq ($(filter-out $(CUDA_BUILDS),$(CUDA)),)
$(error CUDA=$(CUDA) is not a build of the pinned torch, which has $(CUDA_BUILDS). See docs/gpu.md)
endif
TORCH = $(shell grep '^torch==' requirements.txt)+$(CUDA)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: setup demo bench bench-workflow test test-quick lint format schema pins $(if $(CUDA),.venv/.installed)

setup: .venv/.installed

.venv/.installed: requirements.txt pyproject.toml
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
ifneq ($(CUDA),)
	.venv/bin/pip install --quiet --index-url https://download.pytorch.org/whl/$(CUDA) $(TORCH)
endif
	.venv/bin/pip install --quiet --requirement requirements.txt
	.venv/bin/pip install --quiet --no-deps --editable .
	touch $@

# The memory budget is 12 GB: 11.5 GB for the jobs, and the remainder for Snakemake.
demo: setup
	.venv/bin/snakemake --configfile config/quickstart.yaml --cores all --resources mem_mb=11500 --quiet rules

bench: setup
	@.venv/bin/python benchmarks/speed $(ARGS)

bench-workflow: setup
	@.venv/bin/python benchmarks/workflow_time.py $(ARGS)

# Three processes on two cores, because the Slurm tests mostly wait.
test: lint
	.venv/bin/pytest --numprocesses 3 --dist loadgroup

test-quick: setup
	.venv/bin/pytest --numprocesses 2 --dist loadgroup -m "not (workflow or slow or slurm or browser or latex)"

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/snakefmt --check Snakefile workflow/Snakefile workflow/rules
	.venv/bin/snakemake --lint
	.venv/bin/lint-imports --no-cache
	.venv/bin/mypy

format: setup
	.venv/bin/ruff format .
	.venv/bin/ruff check --fix .
	.venv/bin/snakefmt Snakefile workflow/rules

schema: setup
	.venv/bin/python -c 'import json, sif.config.root as root; print(json.dumps(root.WorkflowConfig.model_json_schema(), indent=2))' \
		> workflow/schemas/config.schema.json

# Pins the versions installed in .venv, except the CUDA packages, which torch selects per platform.
pins:
	.venv/bin/pip freeze --exclude-editable | grep -viE '^(nvidia|cuda|triton)' | sed -E 's/\+(cpu|cu[0-9]+)$$//' > requirements.txt
