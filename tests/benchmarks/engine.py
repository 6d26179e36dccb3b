"""CPU microseconds per environment step of a sweep's run, beside its peers on one core.

    python tests/benchmarks/engine.py [--rejax PYTHON] [--sbx PYTHON] [--other] [TASK]...

Each PYTHON is an interpreter that has that library. Every contender lives in a process of its own
and takes its turn in each round. Times are medians of the rounds, and ratios are paired by round.
"""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from engine_tasks import MAIN_TASKS, OTHER_TASKS

DIRECTORY = Path(__file__).parent
# The peers that can run only some tasks.
PEER_TASKS = {
    "rejax": {"CartPole", "Pendulum"},
    "sbx": {"CartPole", "Pendulum", "HalfCheetah", "Hopper", "HalfCheetah-256", "CartPole-64envs"},
}


def start_contender(stack, name, python):
    """Return a function that times one task."""
    script = DIRECTORY / ("engine_rejax.py" if name == "rejax" else "engine_contenders.py")
    process = stack.enter_context(
        subprocess.Popen(
            [python, "-W", "ignore", script, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "OMP_NUM_THREADS": "1"},
        )
    )

    def time_task(task):
        print(task, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return time_task


def format_row(cells):
    return f"| {cells[0]:26}|" + "".join(f"{cell:>15} |" for cell in cells[1:])


def main(options):
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    pythons = dict.fromkeys(options.contenders.split(","), sys.executable)
    pythons |= {name: python for name in PEER_TASKS if (python := getattr(options, name))}
    pairs = [("sweep", "sb3"), ("script", "sb3"), *(("sweep", peer) for peer in PEER_TASKS)]
    pairs = [pair for pair in pairs if set(pair) <= set(pythons)]
    print(format_row(["task", *pythons, *(f"{subject} × {peer}" for subject, peer in pairs)]))
    with ExitStack() as stack:
        timers = {name: start_contender(stack, name, python) for name, python in pythons.items()}
        for task in options.tasks or (OTHER_TASKS if options.other else MAIN_TASKS):
            names = [name for name in timers if task in PEER_TASKS.get(name, [task])]
            if "sweep" in names:
                timers["sweep"](task)  # compiles whatever this task needs
            rounds = [{name: timers[name](task) for name in names} for _ in range(options.rounds)]
            values = [median(x[name] for x in rounds) if name in names else None for name in timers]
            for subject, peer in pairs:
                values.append(
                    median(x[peer] / x[subject] for x in rounds) if peer in names else None
                )
            cells = ["" if value is None else f"{value:.1f}" for value in values]
            print(format_row([task, *cells]), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help="default: the main tasks")
    parser.add_argument("--other", action="store_true", help="time the other tasks instead")
    parser.add_argument("--contenders", default="bare,sweep,script,sb3")
    parser.add_argument("--rejax", metavar="PYTHON")
    parser.add_argument("--sbx", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=3)
    main(parser.parse_args())
