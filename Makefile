PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install bytecode demo test test-cluster lint docs pages vendor bench requirements

install: $(INSTALLED) include/data/demo/airports.csv

$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "quadflow needs Python 3.11 or later")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements.txt --editable .
	touch $@

include/data/demo/airports.csv: $(INSTALLED) demo/data.py
	$(BIN)/python -m demo.data

demo: install
	$(BIN)/python -m demo $(if $(PORT),--port $(PORT))

# An editable install has no bytecode. Where Python may not write any, each process would compile the sources anew.
bytecode: install
	$(BIN)/python -m compileall -q src

# Four workers keep two cores busy, since the tests of Airflow spend much of their time waiting for it.
test: bytecode
	$(BIN)/pytest --numprocesses 4 --dist loadgroup --ignore tests/cluster

# Starts the demo and a cluster on loopback, and installs the package elsewhere. It needs PostgreSQL, Redis and Compose.
test-cluster: bytecode
	$(BIN)/pytest tests/cluster

# The secrets of docker-compose.yaml.
.env:
	umask 077 && $(PYTHON) deploy/make_env.py > $@

# Checking and building the pages needs Node.js. Nothing else does.
NODE_MODULES := frontend/node_modules/.installed

$(NODE_MODULES): frontend/package.json
	cd frontend && npm install --silent
	touch $@

lint: install $(NODE_MODULES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd frontend && npm run --silent lint

docs: install
	$(BIN)/python docs/reference.py > docs/reference.md

pages: $(NODE_MODULES)
	cd frontend && npm run --silent format && npm run --silent build

# Only for changing the pages' libraries.
vendor: $(NODE_MODULES)
	cd frontend && npm run --silent vendor

# WORKLOADS is the folder with the generator of the inputs. BENCH picks benchmarks, as in BENCH=records.
WORKLOADS ?= ../shared/workloads
bench: bytecode
	$(BIN)/python -m benchmarks --workloads $(WORKLOADS) $(BENCH)

requirements:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate --no-header \
		--output-file requirements.txt pyproject.toml
	@# What FAB's auth manager needs beyond those, or in another version. Only its own test installs it.
	grep -v '^python-dateutil=' requirements.txt \
		| $(BIN)/uv pip compile --quiet --python-version 3.11 --no-annotate --no-header --constraint - tests/cluster/fab.in \
		| awk 'NR == FNR { pinned[$$1]; next } !($$1 in pinned)' requirements.txt - > tests/cluster/fab.txt
