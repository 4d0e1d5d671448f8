"""What each hand-written shortcut for the CPU gains in training: python tests/speed/cpu_shortcuts.py

Needs NERBENCH_DATA and a quiet machine. Four processes train alike, each but the first without one shortcut. They take
their steps in turns, so that a busy spell falls on all of them.
"""

import subprocess
import sys
import time
from statistics import median

from benchmark import Monitor, Task, load_corpus
from benchmark.registry import find_system
from systems.neural import backend, optimizer, training

JOBS = [("roberta", "wnut17"), ("msqa", "sample"), ("roberta", "litbank")]
SHORTCUTS = ("bulk dropout", "allocator tuning", "seen rows")
WARM_UP, STEPS = 3, 30


class InTurns(Monitor):
    started = 0.0

    def progress(self, done, total):
        print(time.perf_counter() - self.started, flush=True)
        input()
        self.started = time.perf_counter()


def train(name, dataset, precision, without):
    if without == "bulk dropout":
        training.use_bulk_dropout = lambda model: None
    if without == "seen rows":
        optimizer._LARGE_VOCABULARY = sys.maxsize
    if without != "allocator tuning":
        backend.keep_freed_memory()
    corpus = load_corpus(dataset)
    task = Task(train=corpus.documents[:400], types=corpus.types, step_limit=WARM_UP + STEPS + 1, monitor=InTurns())
    find_system(name).create({"precision": precision, "batch_size": 2 if dataset == "litbank" else 8}, "quick").fit(
        task
    )


def compare(*job):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, __file__, *job, without], **pipes) for without in ("", *SHORTCUTS)]

    def step(process):
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline())

    for process in processes:
        process.stdout.readline()
    steps = [[step(process) for process in processes] for _ in range(WARM_UP + STEPS)][WARM_UP:]
    for process in processes:
        process.kill()
        process.wait()
    gains = {name: median(times[at] / times[0] for times in steps) for at, name in enumerate(SHORTCUTS, 1)}
    print(*job, f"{median(times[0] for times in steps):.2f} s a step;", *(f"{k} {v:.2f};" for k, v in gains.items()))


if __name__ == "__main__":
    if sys.argv[1:]:
        train(*sys.argv[1:])
    else:
        for job in JOBS:
            for precision in ("fp32", "bf16"):
                compare(*job, precision)
