"""The sweep's queue, on a DVC project whose one stage copies its params."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from sweep.run import finished, output
from tests.conftest import ENVIRONMENT, ROOT

RUN = "from sweep.run import run_missing; run_missing([(f'seed-{k}', {'seed': k}) for k in (1, 2)], [])"


def test_a_sweep_resumes_after_its_worker_was_killed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environment = ENVIRONMENT | {"PYTHONPATH": str(ROOT), "JOBS": "1"}
    (tmp_path / "sweep").mkdir()
    started = tmp_path / "started"
    command = f"test -e {started} || (echo $$ > {started}; sleep 60); cp params.yaml study.yaml"
    stage = {"cmd": command, "params": ["seed"], "metrics": [{"study.yaml": {"cache": False}}]}
    Path("sweep/dvc.yaml").write_text(json.dumps({"stages": {"study": stage}}))
    Path("sweep/params.yaml").write_text("seed: 0\n")
    subprocess.run(
        "git init -q && cd sweep && dvc init -q --subdir && dvc config core.analytics false"
        " && git add . && git commit -qm start",
        env=environment,
        shell=True,
        check=True,
    )
    with subprocess.Popen([sys.executable, "-c", RUN], env=environment, start_new_session=True) as first:
        while first.poll() is None and not (started.exists() and started.read_text()):
            time.sleep(0.1)
        shell = psutil.Process(int(started.read_text()))
        worker = [parent for parent in shell.parents() if "queue-worker" in parent.cmdline()][-1]
        for process in [worker, *worker.children(recursive=True)]:
            process.kill()
        os.killpg(first.pid, signal.SIGKILL)
    subprocess.run([sys.executable, "-c", RUN], env=environment, check=True, timeout=200)
    results = {name: output("git", "show", f"{ref}:sweep/study.yaml") for name, ref in finished().items()}
    assert (results["seed-1"], results["seed-2"]) == ("seed: 1\n", "seed: 2\n")
