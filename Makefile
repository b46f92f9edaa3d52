PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/installed

.PHONY: install run test test-slow lint pins

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --constraint constraints.txt uv
	"$(BIN)/uv" pip install --quiet --python .venv --compile-bytecode \
		--constraint constraints.txt --editable ".[airflow,dev]"
	"$(BIN)/python" -m compileall -q pipeline models
	"$(BIN)/python" -c "from sarship.project.links import Project, refresh_links; refresh_links(Project.here())"
	touch $@

run: $(INSTALLED)
	test -f sample-project/params.yaml || "$(BIN)/sarship" init sample-project --sample
	cd sample-project && "$(BIN)/sarship" run

# One thread for each of two workers is faster than two threads for one.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 "$(BIN)/pytest" -m "not slow" -n 2 --dist loadfile

test-slow: $(INSTALLED)
	OMP_NUM_THREADS=1 "$(BIN)/pytest" -m slow -n 2 --dist loadfile

lint: $(INSTALLED)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

pins: $(INSTALLED)
	(head -1 constraints.txt; "$(BIN)/uv" pip freeze --quiet --python .venv --exclude-editable \
		| grep -vE '^(pip|setuptools)==') > constraints.new
	mv constraints.new constraints.txt
