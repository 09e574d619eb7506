"""Sweeps on real processes and a real cluster, with real signals."""

import json
import os
import random
import socket
import subprocess
import sys

import pytest

import equiqml as eq
from equiqml.sweeps._executors import open_executor

SCRIPT = """
import json, os, random, signal, sys, time
import equiqml as eq

def run(seed):
    fault = sys.argv[1]
    if seed == 5 and fault != "none":
        while open("runs.jsonl").read().count("index") < 5:
            time.sleep(0.05)
        if fault == "ctrl-c":
            os.killpg(0, signal.SIGINT)
        else:
            os.kill(os.getppid() if fault == "killed" else os.getpid(), signal.SIGKILL)
        time.sleep(600)
    return random.Random(seed).random()

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    workers = 1 if sys.argv[1] == "none" else 2
    print(json.dumps(eq.sweep(run, range(8), workers=workers, checkpoint="runs.jsonl")))
"""


def run_script(folder, fault):
    (folder / "script.py").write_text(SCRIPT)
    # The pipes close only once the workers have gone too, so orphans would time this out.
    return subprocess.run(
        [sys.executable, "script.py", fault],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=300,
        start_new_session=True,
        check=False,
    )


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize(
    ("fault", "message"),
    [("ctrl-c", "KeyboardInterrupt"), ("killed", ""), ("lost worker", "A worker was lost")],
)
def test_local_processes_go_on_after_a_fault(tmp_path, fault, message):
    stopped = run_script(tmp_path, fault)
    assert stopped.returncode != 0
    assert message in stopped.stderr
    before = (tmp_path / "runs.jsonl").read_text()
    table = json.loads(run_script(tmp_path, "none").stdout)
    assert table == [random.Random(seed).random() for seed in range(8)]
    after = (tmp_path / "runs.jsonl").read_text()
    assert after.startswith(before)
    assert 5 <= before.count("index") < after.count("index") == 8


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_table(tmp_path):
    distributed = pytest.importorskip("distributed")
    victim, parent = tmp_path / "victim", os.getpid()

    def run(seed):
        if seed == 7 and os.getpid() != parent and not victim.exists():
            victim.touch()
            os._exit(1)
        return {"seed": seed, "value": random.Random(seed).random()}

    expected = eq.sweep(run, range(300))
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
        ) as cluster,
        open_executor(scheduler=cluster.scheduler_address) as executor,
    ):
        table = eq.sweep(run, range(300), executor=executor, checkpoint=tmp_path / "runs.jsonl")
    assert victim.exists()
    assert table == expected


@pytest.fixture
def client(tmp_path):
    """A cluster that gives up on a run as soon as it has killed one worker."""
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={
                "dashboard": False,
                "dashboard_address": "127.0.0.1:0",
                "allowed_failures": 0,
            },
            local_directory=tmp_path,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_dask_gives_fresh_results_and_one_message_for_a_deadly_run(client, tmp_path, monkeypatch):
    held, submit = [], client.submit  # Dask keeps a result for as long as its future lives.
    monkeypatch.setattr(client, "submit", lambda *a, **k: held.append(submit(*a, **k)) or held[-1])
    path = tmp_path / "input"
    for text in ("old", "new"):
        path.write_text(text)
        assert eq.sweep(type(path).read_text, [path], executor=client.get_executor()) == [text]
    with pytest.raises(ChildProcessError, match="A worker was lost"):
        eq.sweep(os._exit, [1], executor=client.get_executor())


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("equiqml.sweeps._executors._CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=address), open_executor(scheduler=address):
            pass


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match=r"equiqml\[dask\]"), open_executor(scheduler="unused"):
        pass


def test_workers_and_scheduler_exclude_each_other():
    with pytest.raises(ValueError, match="not both"), open_executor(2, "unused"):
        pass
