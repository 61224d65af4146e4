PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
BASE ?= main

.PHONY: repro test test-lowest lint docs full targets bench photos coverage series ablation sweep leaderboard review

repro: .venv/ready  ## run the default pipeline
	@test -e .git || "$(BIN)/dvc" config --local core.no_scm true
	"$(BIN)/dvc" repro

test: .venv/ready
	"$(BIN)/pytest" -n 2 --dist loadgroup

# The tests that lean most on the libraries: the estimators, every method, and the readers and writers.
LOWEST := api/test_contract.py api/test_imputer.py api/test_numeric_targets.py api/test_other_frames.py cli engine io \
	methods/test_photos.py nets project/test_stages.py schema/test_sharing.py
test-lowest: .venv-lowest/ready  ## with each dependency at its lower bound
	.venv-lowest/bin/pytest -n 2 $(LOWEST:%=tests/%)

lint: .venv/ready
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

docs: .venv/ready  ## the manual, into site/
	"$(BIN)/python" -m docs.tools.reference
	"$(BIN)/python" -m sphinx --fail-on-warning --fresh-env --quiet --doctree-dir runs/doctrees docs site

full: .venv/ready  ## the pipeline on the whole data sets, into docs/results/full; ONLY=autoencoders for dae and wae alone
	"$(BIN)/python" -m benchmarks.full $(ONLY)

targets: .venv/ready  ## full-MNIST results under other settings than the pipeline's
	"$(BIN)/python" -m benchmarks.targets

bench: repro  ## the tables of docs/performance.md; TABLES=folder of CSV files, ONLY=pattern
	"$(BIN)/python" -m benchmarks.speed $(if $(TABLES),--tables "$(TABLES)") $(if $(ONLY),--only "$(ONLY)")

photos: .venv/ready  ## the tables and the picture of docs/measured/images.md
	"$(BIN)/python" -m benchmarks.photos

coverage: .venv/ready  ## the draws' bias and coverage; ONLY=pattern; TABLES=folder adds their energy distance
	"$(BIN)/python" -m benchmarks.draws $(if $(ONLY),--only "$(ONLY)")
	$(if $(TABLES),"$(BIN)/python" -m benchmarks.draws_tables energy "$(TABLES)"/*.csv)

series: .venv/ready  ## the tables of docs/measured/series.md; ORDERED=folder of CSV files
	"$(BIN)/python" -m benchmarks.series "$(ORDERED)"

ablation: .venv/ready  ## the tables of docs/ablation: what each part of auto is worth
	"$(BIN)/pip" install --constraint constraints.txt --editable '.[ablation]'
	for part in tables draws series; do "$(BIN)/python" -m benchmarks.ablation.$$part || exit; done

sweep: .venv/ready  ## the study of sweep/params.yaml, into runs/sweep; PUBLISH=1 replaces docs/results/sweep
	"$(BIN)/gapless" study sweep/params.yaml $(if $(SET),--set $(SET)) $(if $(JOBS),--jobs $(JOBS)) \
		$(if $(PUBLISH),--output docs/results/sweep --overwrite)

leaderboard: .venv/ready  ## docs/leaderboard.md, from the scores in docs/results/suites
	"$(BIN)/python" -m benchmarks.leaderboard

review: .venv/ready  ## compare metrics and params with the branch BASE
	"$(BIN)/python" -m gapless.project.review "$(BASE)"

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gapless needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	"$(BIN)/pip" install --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv-lowest/ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	sed -n '/^dependencies/,/^]/s/^ *"\([^>]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml > .venv-lowest/constraints.txt
	.venv-lowest/bin/pip install --constraint .venv-lowest/constraints.txt --editable '.[test]'
	touch $@
