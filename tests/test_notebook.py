"""Sweeps from a real Jupyter kernel, which listens on Unix sockets only."""

import json
import sys
import tempfile
from contextlib import contextmanager

from clusters import start_loopback_cluster
from jupyter_client import KernelManager
from user_projects import BASE

DEFINITION = f"""{BASE}
REWARD = 2.0

class Task(Base):
    def compute_reward(self, action):
        return REWARD

gymnasium.register("Task-v0", entry_point=Task)
"""
SWEEP = """
import json
import gaesweep

def sweep(env, out, **options):
    global results
    settings = dict(env=env, gamma=0.9, seeds=1, steps=128, engine="sb3", ppo={"n_steps": 32})
    results = gaesweep.run(settings, out=out, report=False, **(options or {"jobs": 1}))
    runs = results.runs.sort_values("eval_return")
    print(json.dumps(runs[["eval_return", "superseded", "run_id", "seconds"]].values.tolist()))
"""


@contextmanager
def start_kernel(directory):
    """Yield a function that executes a cell, and returns the JSON that it printed."""

    def execute_cell(code):
        messages = []
        reply = client.execute_interactive(code, timeout=300, output_hook=messages.append)
        assert reply["content"]["status"] == "ok", "\n".join(reply["content"]["traceback"])
        streams = [m["content"] for m in messages if m["content"].get("name") == "stdout"]
        return json.loads("".join(stream["text"] for stream in streams) or "null")

    with tempfile.TemporaryDirectory() as sockets:  # a socket's path must be short
        manager = KernelManager(transport="ipc", ip=f"{sockets}/kernel")
        manager.kernel_spec.argv[0] = sys.executable
        manager.start_kernel(cwd=str(directory))
        client = manager.blocking_client()
        try:
            client.start_channels()
            client.wait_for_ready(timeout=120)
            yield execute_cell
        finally:
            client.stop_channels()
            manager.shutdown_kernel()


def test_notebook_definition_trains_resumes_and_evaluates(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    with start_kernel(tmp_path) as execute_cell:
        execute_cell(DEFINITION + SWEEP)
        [first] = execute_cell("sweep(Task, 'by_class')")
    assert first[:2] == [20, False]

    with start_kernel(tmp_path) as execute_cell:
        execute_cell(SWEEP)
        execute_cell("# a comment that moves every line\n" + DEFINITION)
        assert execute_cell("sweep(Task, 'by_class')") == [first]
        old, new = execute_cell("REWARD = 3.0; sweep(Task, 'by_class')")
        assert (old[:2], new[:2]) == ([20, True], [30, False])

        evaluate = "print(results.evaluate()[0].runs['fresh_return'].tolist())"
        assert execute_cell(f"REWARD = 4.0; {evaluate}") == [30]
        assert execute_cell("print(Task().compute_reward(0))") == 4

        with start_loopback_cluster(1) as cluster:
            cell = f"sweep('Task-v0', 'by_id', scheduler={cluster.scheduler_address!r})"
            assert execute_cell(cell)[0][:2] == [40, False]
