PYTHON ?= python3
VENV ?= .venv
OUT ?= runs
BIN := $(VENV)/bin
CROHNLAB := $(BIN)/python -m crohnlab
DEMO = $(OUT)/demo

.PHONY: help install demo test lint bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9.-]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: $(VENV)/.installed ## Create .venv with every extra

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: install ## The whole chain on a synthetic study: labels, training, maps, gaze
	$(CROHNLAB) synthesize "$(DEMO)/study"
	$(CROHNLAB) labels "$(DEMO)/study/readings.csv" --out "$(DEMO)/labels.csv"
	$(CROHNLAB) sweep --config phases data.root="$(DEMO)/study" out="$(DEMO)/phases" \
		'sweep.seed=[0]' data.folds=1 wandb.mode=disabled
	$(CROHNLAB) table "$(DEMO)/phases"
	$(CROHNLAB) fit --config demo data.root="$(DEMO)/study" out="$(DEMO)/run" \
		data.labels=phase3 saliency.images="$(DEMO)/study/gaze"
	$(CROHNLAB) gaze analyze "$(DEMO)/study/gaze" --maps "$(DEMO)/run" --primary group:lesion \
		--out "$(DEMO)/gaze"
	@echo "Training report: $(abspath $(DEMO))/run/report.html"

test: install ## Run the tests
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install ## Check style, types and the layering of packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install ## Time each feature beside its baseline; DATA= is the CrohnIPI release
	@test -d "$(DATA)" || { echo "Give the release's folder: make bench DATA=PATH"; exit 2; }
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/training.py "$(DATA)"
	$(BIN)/python benchmarks/training.py "$(DATA)" --whole-fold
	$(BIN)/python benchmarks/large_study.py
	$(BIN)/python benchmarks/saliency.py "$(DATA)"
	$(BIN)/python benchmarks/gaze.py
	$(BIN)/python benchmarks/mixed.py
	$(BIN)/python benchmarks/glimpse.py
	$(BIN)/python benchmarks/reactive_bias.py
	$(BIN)/python benchmarks/complexity.py
