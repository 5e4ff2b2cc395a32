# Airflow and nightly-bandit. Build from the repository's root:
#   docker build -f docker/Dockerfile -t nightly-bandit .
FROM python:3.11.13-slim-bookworm

WORKDIR /opt/nightly-bandit
COPY requirements/runtime.txt requirements/
RUN pip install --no-cache-dir --no-deps -r requirements/runtime.txt

COPY pyproject.toml README.md ./
COPY pipeline pipeline
COPY sql sql
COPY dags dags
RUN pip install --no-cache-dir --no-deps . \
    && useradd --uid 50000 --create-home airflow \
    && install -d -o airflow /opt/airflow /opt/data

ENV AIRFLOW_HOME=/opt/airflow \
    AIRFLOW__CORE__DAGS_FOLDER=/opt/nightly-bandit/dags \
    AIRFLOW__CORE__LOAD_EXAMPLES=false \
    OPENBLAS_NUM_THREADS=1

USER 50000
WORKDIR /opt/data
CMD ["nightly-bandit", "--help"]
