PYTHON ?= python3
VENV ?= .venv
OUT ?= runs
BIN := $(VENV)/bin
CROHNLAB := $(BIN)/python -m crohnlab
DEMO = $(OUT)/demo
# Systems differ in what the standard library has. So these runs read no other package, and leave
# to the first run the errors that follow from that.
MYPY_FOR := $(BIN)/mypy --no-site-packages --no-warn-unused-ignores \
	$(addprefix --disable-error-code=,has-type index misc valid-type var-annotated) --platform

TABLES := $(shell awk -F '"' '/^    "[^"]+": [^"]/ {print $$2}' crohnlab/papers/catalogue.py)
SYNTHETIC = $(OUT)/synthetic-study
STAND_IN = $(if $(DATA),,$(if $(SMALL),$(SYNTHETIC)))

.PHONY: help install demo demo-phases demo-exams test test-gpu lint bench simulate tables lock reference

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9.-]+:.*## / {printf "  %-11s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
	@echo "One table, with DATA=folder or SMALL=1; also OUT=, GAZE=, GENERIC=, SLURM=1, ARGS='...':"
	@echo $(addprefix table-,$(TABLES)) | fold -s -w 90 | sed 's/^/  /'

install: $(VENV)/.installed ## Create .venv with every extra

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# Its two chains run side by side. The network is too small to gain from a second thread.
demo demo-phases demo-exams: export OMP_NUM_THREADS = 1
demo: install ## The whole chain on a synthetic study: labels, training, maps, gaze, an exam
	$(CROHNLAB) synthesize "$(DEMO)/study" --exam 1000 --cohort 4
	$(CROHNLAB) labels "$(DEMO)/study/readings.csv" --out "$(DEMO)/labels.csv"
	$(MAKE) --jobs 2 --no-print-directory demo-phases demo-exams
	$(CROHNLAB) table "$(DEMO)/phases"
	@echo "Read the exam: $(CROHNLAB) review $(DEMO)/exam"
	@echo "Training report: $(abspath $(DEMO))/run/report.html"

demo-phases:
	$(CROHNLAB) sweep --config phases data.root="$(DEMO)/study" out="$(DEMO)/phases" \
		'sweep.seed=[0]' data.folds=1 wandb.mode=disabled > "$(DEMO)/phases.log" 2>&1 \
		|| { cat "$(DEMO)/phases.log"; exit 1; }

demo-exams:
	$(CROHNLAB) fit --config demo data.root="$(DEMO)/study" out="$(DEMO)/run" \
		data.labels=phase3 saliency.images="$(DEMO)/study/gaze"
	$(CROHNLAB) gaze analyze "$(DEMO)/study/gaze" --maps "$(DEMO)/run" --primary group:lesion \
		--out "$(DEMO)/gaze"
	$(CROHNLAB) screen "$(DEMO)/study/exam.mpg" --model "$(DEMO)/run" --out "$(DEMO)/exam"
	$(CROHNLAB) screen "$(DEMO)/study/cohort/*.mpg" --model "$(DEMO)/exam/model.onnx" --out "$(DEMO)/cohort"
	$(CROHNLAB) evaluate "$(DEMO)/cohort" --reference "$(DEMO)/study/lesions.csv" --out "$(DEMO)/per-lesion"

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
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-gpu: install ## Check each model kind on this machine's GPU against its CPU
	CROHNLAB_TEST_DEVICE=gpu $(BIN)/pytest tests/accelerator

lint: install ## Check style, types and the layering of packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(MYPY_FOR) win32 --cache-dir .mypy_cache/win32
	$(MYPY_FOR) darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports

bench: install ## Time each feature beside its baseline; DATA= is the CrohnIPI release, RUN= a run of quick
	@test -d "$(DATA)" || { echo "Give the release's folder: make bench DATA=PATH"; exit 2; }
	$(BIN)/python -m compileall -q crohnlab
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/training.py "$(DATA)"
	$(BIN)/python benchmarks/training.py "$(DATA)" --whole-fold
	$(BIN)/python benchmarks/screening.py "$(DATA)" $(if $(RUN),"$(RUN)" --int8)
	$(BIN)/python benchmarks/saliency.py "$(DATA)"
	$(BIN)/python benchmarks/gaze.py
	$(BIN)/python benchmarks/mixed.py
	$(BIN)/python benchmarks/glimpse.py
	$(BIN)/python benchmarks/reactive_bias.py
	$(BIN)/python benchmarks/complexity.py
	$(BIN)/python benchmarks/reading.py
	$(BIN)/python benchmarks/verbs.py

simulate: install ## The long simulations: intervals' coverage, false claims, a large study's memory
	$(BIN)/python benchmarks/reader_study.py
	$(BIN)/python benchmarks/large_study.py
	$(BIN)/python benchmarks/complexity.py --seeds
	$(BIN)/python benchmarks/coverage.py
