PYTHON ?= python3
VENV ?= .venv
OUT ?= runs
BIN := $(VENV)/bin
CROHNLAB := $(BIN)/python -m crohnlab
DEMO = $(OUT)/demo

TABLES := $(shell awk -F '"' '/^    "[^"]+": [^"]/ {print $$2}' crohnlab/papers/catalogue.py)
SYNTHETIC = $(OUT)/synthetic-study
STAND_IN = $(if $(DATA),,$(if $(SMALL),$(SYNTHETIC)))

.PHONY: help install demo test test-gpu lint bench tables lock reference

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9.-]+:.*## / {printf "  %-11s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
	@echo "One table, with DATA=folder or SMALL=1; also OUT=, GAZE=, GENERIC=, SLURM=1, ARGS='...':"
	@echo $(addprefix table-,$(TABLES)) | fold -s -w 90 | sed 's/^/  /'

install: $(VENV)/.installed ## Create .venv with every extra

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: install ## The whole chain on a synthetic study: labels, training, maps, gaze, an exam
	$(CROHNLAB) synthesize "$(DEMO)/study" --exam 1000 --cohort 4
	$(CROHNLAB) labels "$(DEMO)/study/readings.csv" --out "$(DEMO)/labels.csv"
	$(CROHNLAB) sweep --config phases data.root="$(DEMO)/study" out="$(DEMO)/phases" \
		'sweep.seed=[0]' data.folds=1 wandb.mode=disabled
	$(CROHNLAB) table "$(DEMO)/phases"
	$(CROHNLAB) fit --config demo data.root="$(DEMO)/study" out="$(DEMO)/run" \
		data.labels=phase3 saliency.images="$(DEMO)/study/gaze"
	$(CROHNLAB) gaze analyze "$(DEMO)/study/gaze" --maps "$(DEMO)/run" --primary group:lesion \
		--out "$(DEMO)/gaze"
	$(CROHNLAB) screen "$(DEMO)/study/exam.mpg" --model "$(DEMO)/run" --out "$(DEMO)/exam"
	$(CROHNLAB) screen "$(DEMO)/study/cohort/*.mpg" --model "$(DEMO)/exam/model.onnx" --out "$(DEMO)/cohort"
	$(CROHNLAB) evaluate "$(DEMO)/cohort" --reference "$(DEMO)/study/lesions.csv" --out "$(DEMO)/per-lesion"
	@echo "Read the exam: $(CROHNLAB) review $(DEMO)/exam"
	@echo "Training report: $(abspath $(DEMO))/run/report.html"

tables: $(addprefix table-,$(TABLES)) ## Every table of the three papers

table-%: install
	@test -n "$(DATA)$(SMALL)" || { echo "Give DATA=FOLDER, or SMALL=1 for a synthetic study."; exit 2; }
	$(if $(STAND_IN),test -f "$(SYNTHETIC)/manifest.csv" || $(CROHNLAB) synthesize "$(SYNTHETIC)" --size 64)
	$(CROHNLAB) table $* --data "$(or $(DATA),$(SYNTHETIC))" --out "$(OUT)/table-$*" \
		$(if $(SMALL),--small) $(if $(SLURM),--slurm) $(if $(GAZE),--gaze "$(GAZE)") \
		$(if $(GENERIC)$(STAND_IN),--generic "$(or $(GENERIC),$(SYNTHETIC))") $(ARGS)

lock: install ## Pin the Docker image's dependencies to the versions in .venv
	$(BIN)/pip freeze --exclude-editable > $(VENV)/tested.txt
	$(BIN)/uv pip compile --quiet pyproject.toml docker/build.in --extra all --constraint $(VENV)/tested.txt \
		--generate-hashes --no-header --no-annotate \
		--python-version 3.11.13 --python-platform x86_64-manylinux_2_36 -o docker/requirements.lock

reference: ## Make docs/reference.md from the docstrings
	$(PYTHON) docs/make_reference.py

test: install ## Run the tests
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-gpu: install ## Check each model kind on this machine's GPU against its CPU
	CROHNLAB_TEST_DEVICE=gpu $(BIN)/pytest tests/accelerator

lint: install ## Check style, types and the layering of packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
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
	$(BIN)/python benchmarks/screening.py "$(DATA)"
	$(BIN)/python benchmarks/reading.py
	$(BIN)/python benchmarks/coverage.py
	$(BIN)/python benchmarks/reader_study.py
	$(BIN)/python benchmarks/verbs.py
