PORT ?= 8080

# Airflow 3.2 and later share their environment with the package. Older ones run its command.
NATIVE_AIRFLOWS := 3.2.1 3.3.1
OLDER_AIRFLOWS := 2.11.2 3.0.6 3.1.8
AIRFLOW_PYTHON_VERSION ?= 3.12
CONSTRAINTS ?= https://raw.githubusercontent.com/apache/airflow/constraints-$*/constraints-3.12.txt

.PHONY: airflow bench-dag test-airflow-versions test-connections test-floors test-image
.PRECIOUS: .tools/airflow-%/installed

airflow: install  ## A local Airflow on loopback, over the demo's data
	@test -f demo/report.html || $(BIN)/nightly-bandit demo demo
	@$(BIN)/python -m nightly_bandit.demo.airflow_deployment demo/nightly-bandit.toml .tools/airflow dags $(PORT)

bench-dag: install  ## Times the DAG on a local Airflow; see docs/performance.md
	$(BIN)/python -m benchmarks.dag build/bench $(PORT)

test-airflow-versions: $(addprefix test-airflow-,$(NATIVE_AIRFLOWS) $(OLDER_AIRFLOWS))  ## Each on its own scheduler

test-airflow-%: .tools/airflow-%/installed .venv/dev.installed
	AIRFLOW_PYTHON=$(CURDIR)/$(<D)/bin/python $(BIN)/pytest tests/servers/test_airflow_versions.py

.tools/airflow-%/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv -q --clear --python $(AIRFLOW_PYTHON_VERSION) $(@D)
	$(BIN)/uv pip install -q --python $(@D) -c $(CONSTRAINTS) apache-airflow==$* \
		$(if $(filter $*,$(OLDER_AIRFLOWS)),,-e '.[airflow,postgres]')
	@touch $@

test-connections: .tools/providers/installed .venv/dev.installed  ## Each provider's Connection, up to its driver
	AIRFLOW_PYTHON=$(CURDIR)/$(<D)/bin/python $(BIN)/pytest tests/airflow/test_connections.py

.tools/providers/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv -q --clear --python $(AIRFLOW_PYTHON_VERSION) $(@D)
	$(BIN)/uv pip install -q --python $(@D) \
		-e '.[airflow,postgres,trino,snowflake,databricks,bigquery,redshift,clickhouse]' \
		$(addprefix apache-airflow-providers-,snowflake databricks google)
	@touch $@

test-floors: | $(BIN)/uv  ## The quick tests, on the oldest version that each dependency allows
	$(BIN)/uv venv -q --clear --python $(BIN)/python .tools/floors
	$(BIN)/uv pip compile -q pyproject.toml --extra postgres --extra serve --python $(BIN)/python \
		--resolution lowest-direct --no-deps -o .tools/floors/pins.txt
	$(BIN)/uv pip install -q --python .tools/floors -r .tools/floors/pins.txt -e . --group dev
	OPENBLAS_NUM_THREADS=1 .tools/floors/bin/pytest -m "not server and not slow" \
		--ignore tests/servers --ignore tests/airflow $(TESTS)

test-image: .tools/stand-in .tools/compose .venv/dev.installed  ## Needs root, buildah and debootstrap
	STAND_IN_BASE=$(CURDIR)/$< $(BIN)/pytest tests/servers/test_docker.py

# In place of python:3.11-slim-bookworm, where no registry can be reached. It trusts what the host does.
.tools/stand-in:
	debootstrap --variant=minbase --include=python3-pip,python-is-python3,ca-certificates bookworm $@.part
	rm $@.part/usr/lib/python3.11/EXTERNALLY-MANAGED
	cp /etc/ssl/certs/ca-certificates.crt $@.part/etc/ssl/certs/
	mv $@.part $@

.tools/compose:  # for tests/servers/test_docker.py, where Docker's own is not installed
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge docker-compose
