"""The command as a process: start-up, signals, a full disk, and a real Dask cluster on loopback."""

import json
import resource
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from distributed import Client

from gapless.cli import cluster, fill_table
from gapless.formats.table import files as tables
from tests.conftest import people, refused

COMMAND = [sys.executable, "-m", "gapless"]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_help_imports_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "fill", "--help"], capture_output=True, text=True
    )
    assert "--masks" in imports.stdout and not any(
        name in imports.stderr for name in ("numpy", "pandas", "torch", "pydantic")
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL, "full disk"], ids=str)
def test_a_stopped_run_leaves_the_input_and_no_output(tmp_path, stop):
    text = "a,b\n" + "1,\n2,3\n" * (100 if stop == "full disk" else 600_000)
    (tmp_path / "in.csv").write_text(text)

    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if stop == "full disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    command = [*COMMAND, "fill", "in.csv", "-o", "out.csv", "--method", "mean"]
    process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=prepare)
    if stop != "full disk":
        wait_for(lambda: list(tmp_path.glob(".*.partial/*")))
        process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1] and process.returncode
    assert (tmp_path / "in.csv").read_text() == text
    assert [path.name for path in tmp_path.iterdir() if not (stop == signal.SIGKILL and path.suffix == ".partial")] == [
        "in.csv"
    ]


@pytest.fixture
def dask_cluster(tmp_path):
    file, dask = tmp_path / "scheduler.json", [sys.executable, "-m", "dask"]
    common = ["--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    processes = [subprocess.Popen([*dask, "scheduler", "--port", "0", *common], stderr=subprocess.DEVNULL)]
    try:
        for _ in range(2):
            processes.append(
                subprocess.Popen([*dask, "worker", "--nthreads", "1", "--no-nanny", *common], stderr=subprocess.DEVNULL)
            )
        with Client(scheduler_file=file, set_as_default=False) as client:
            client.wait_for_workers(2, 60)
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_results_even_when_a_worker_is_killed(gapless, dask_cluster, monkeypatch):
    address, workers = dask_cluster
    people(4000)[1].to_csv("in.csv", index=False)
    compare = ["compare", "in.csv", "--methods", "mice", "mean"]
    assert gapless(*compare)[1].splitlines()[0] == gapless(*compare, "--scheduler", address)[1].splitlines()[0]

    monkeypatch.setattr(tables, "CHUNK_CHARACTERS", 1000)
    monkeypatch.setattr(fill_table, "SAMPLE_ROWS", 300)
    assert gapless("fill", "in.csv", "-o", "local.csv", "--effort", 0.1)[0] == 0

    def kill_midway(results, *_):
        for number, result in enumerate(results):
            if number == 8:
                workers[0].kill()
            yield result

    monkeypatch.setattr(fill_table, "progress", kill_midway)
    assert gapless("fill", "in.csv", "-o", "spread.csv", "--effort", 0.1, "--scheduler", address)[0] == 0
    assert workers[0].poll() is not None and Path("spread.csv").read_text() == Path("local.csv").read_text()


def test_an_unreachable_scheduler_is_one_line(gapless, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    Path("in.csv").write_text("a,b\n1,\n2,3\n")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        refused(
            gapless("fill", "in.csv", "-o", "out.csv", "--scheduler", address), "no Dask scheduler answers", address
        )
