"""Two nights through the DAG, on a real scheduler. `make bench-dag` runs it.

python -m benchmarks.dag FOLDER PORT
"""

import shutil
import sys
import time
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import requests

from benchmarks.measure import LAST_DAY
from benchmarks.warehouses import make
from nightly_bandit.config.settings import DEFAULT_FILE
from nightly_bandit.demo.airflow_deployment import Deployment

_DAG_FILE = """
import pendulum

from nightly_bandit.airflow import build_dag

dag = build_dag()
dag.end_date = pendulum.datetime(2020, 1, 1)  # so that it has no scheduled run
"""
_RUNS = "api/v2/dags/nightly_bandit/dagRuns"


class Api:
    def __init__(self, airflow: Deployment) -> None:
        self._airflow = airflow
        self._http = requests.Session()
        self._http.trust_env = False
        login = self.call("auth/token", username="admin", password=airflow.password)
        self._http.headers["Authorization"] = f"Bearer {login['access_token']}"

    def call(self, path: str, **body: Any) -> Any:
        self._airflow.require_running()
        method = "POST" if body else "GET"
        response = self._http.request(method, f"{self._airflow.url}/{path}", json=body or None)
        response.raise_for_status()
        return response.json()


def time_night(api: Api, day: date) -> None:
    run = api.call(_RUNS, logical_date=None, conf={"day": str(day)})
    path = f"{_RUNS}/{quote(run['dag_run_id'])}"
    while not run["end_date"]:
        time.sleep(2)
        run = api.call(path)
    taken = datetime.fromisoformat(run["end_date"]) - datetime.fromisoformat(run["start_date"])
    tasks = api.call(f"{path}/taskInstances")["task_instances"]
    seconds = {task["task_id"]: round(task["duration"] or 0, 1) for task in tasks}
    print(f"{day}: {run['state']} in {taken.total_seconds():.0f} s")
    print(f"  {sum(seconds.values()):.1f} s in tasks: {seconds}")


def main(root: Path, port: int) -> None:
    folder = make(root, "long-tail")
    shutil.rmtree(folder / "store", ignore_errors=True)
    with TemporaryDirectory() as scratch:
        dags = Path(scratch, "dags")
        dags.mkdir()
        (dags / "night.py").write_text(_DAG_FILE)
        with Deployment(folder / DEFAULT_FILE, Path(scratch, "home"), dags, port) as airflow:
            api = Api(airflow)
            while not api.call("api/v2/dags")["dags"]:
                time.sleep(1)
            time_night(api, LAST_DAY - timedelta(1))
            time_night(api, LAST_DAY)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), int(sys.argv[2]))
