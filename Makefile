# Every target sets up .venv first. Pass arguments with ARGS, as in: make test ARGS="-k orphan"

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
VERSION := $(shell sed -n 's/^version = "\(.*\)"$$/\1/p' pyproject.toml)
HELM = $$($(BIN)/python -c 'from template_operator.tools import program; print(program("helm3"))')

# Without bytecode, each of the many processes that we start compiles all of its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo dev test quick e2e release-check lint format crds docs version dist
.PHONY: chaos bench histories lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-14s %s\n", $$1, $$2}' Makefile

demo: $(INSTALLED) ## Play outputs, cleanup and a rollout on a local cluster
	@$(BIN)/template-operator demo $(ARGS)

dev: $(INSTALLED) ## Run a local cluster, Temporal and the operator
	@$(BIN)/template-operator dev $(ARGS)

test: $(INSTALLED) ## Run the tests, side by side
	@echo "The upgrade tests, the fault campaigns and the largest cases are left to: make release-check"
	$(BIN)/python -m pytest --numprocesses auto -m "not release_check" $(ARGS)

quick: $(INSTALLED) ## Run the tests that need no cluster
	$(BIN)/python -m pytest --numprocesses auto -m "not cluster" $(ARGS)

e2e: $(INSTALLED) ## Run the tests with real containers, as root or with ARGS="--context NAME"
	$(BIN)/python -m tests.e2e $(ARGS)

release-check: $(INSTALLED) ## Run the image, the upgrades and a long campaign of faults
	$(BIN)/python -m tests.e2e --image
	$(BIN)/python -m pytest --numprocesses 2 -m release_check
	$(BIN)/python -m tests.chaos --faults 1000 $(ARGS)

lint: $(INSTALLED) ## Check style, types and import rules
	$(BIN)/ruff check . $(ARGS)
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED) ## Format the code
	$(BIN)/ruff format $(ARGS)

crds: $(INSTALLED) ## Regenerate the CRDs, for the chart too
	$(BIN)/python -m crds
	cp crds/yaml/*.yaml deploy/chart/files/

docs: $(INSTALLED) ## Regenerate docs/api.md and docs/cli.md
	$(BIN)/python -m references

version: $(INSTALLED) ## Copy the version from pyproject.toml into the chart and the manual
	sed -i -E 's/^(version|appVersion): .*/\1: $(VERSION)/' deploy/chart/Chart.yaml
	sed -i -E 's/(template[-_]operator[:-])[0-9]+\.[0-9]+\.[0-9]+/\1$(VERSION)/g' \
		README.md docs/*.md docs/guides/*.md

dist: $(INSTALLED) ## Build the wheel, the source archive and the chart into dist/
	$(BIN)/python -m build --outdir dist
	"$(HELM)" package deploy/chart --version $(VERSION) --app-version $(VERSION) --destination dist

chaos: $(INSTALLED) ## Run a campaign of faults
	$(BIN)/python -m tests.chaos $(ARGS)

bench: $(INSTALLED) ## Run the benchmark
	$(BIN)/python -m benchmarks $(ARGS)

histories: $(INSTALLED) ## Record workflow histories for the replay tests
	$(BIN)/python -m tests.histories $(ARGS)

lock: ## Resolve pyproject.toml afresh into requirements.txt
	@set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(PYTHON) -m venv "$$scratch"; \
	"$$scratch/bin/python" -m pip install --quiet --no-compile ".[dev]" $(ARGS); \
	echo "# Written by 'make lock' from pyproject.toml." > "$$scratch/pins"; \
	"$$scratch/bin/python" -m pip freeze --exclude template-operator >> "$$scratch/pins"; \
	cp "$$scratch/pins" requirements.txt

$(INSTALLED): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or newer is needed. Try: make PYTHON=python3.11" >&2; exit 1; }
	@echo "Installing the Python packages into $(VENV) ..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile \
		--constraint requirements.txt --editable ".[dev]"
	@touch $@
