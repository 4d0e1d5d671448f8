"""Carrying out an experiment: find what is still to do, check it, and hand it out."""

import logging

from benchmark.execution import machine
from benchmark.execution.attempt import Job
from benchmark.execution.queue import Outcome, Progress, RunQueue
from benchmark.execution.slurm import Slurm, check_sbatch
from benchmark.execution.workers import run_in_workers
from benchmark.experiment import Experiment
from benchmark.planning.checks import check_systems, warn_of_leaks, warn_of_missing_models
from benchmark.planning.estimate import warn_if_long_on_cpu
from benchmark.planning.plan import plan_runs
from benchmark.store.folder import Store
from benchmark.wording import plural

log = logging.getLogger("nerbench")


def run(experiment: Experiment, progress: Progress | None = None) -> Outcome:
    """Trains, predicts and stores whatever `experiment.out` lacks. One failed run does not stop the rest.

    With `experiment.slurm` it returns as soon as the runs are submitted.
    """
    check_sbatch(experiment)
    slurm = Slurm(experiment) if experiment.slurm else None
    runs = plan_runs(experiment)
    store = Store(experiment.out)
    store.recover()
    outcome = Outcome()
    jobs = []
    for planned in runs:
        stamp = store.stamp(planned.setup)
        if stamp and not experiment.force and (folder := store.find(planned.setup)):
            outcome.skipped.append(folder)
        else:
            jobs.append(Job(planned, store, stamp, experiment.keep_models, experiment.checkpoint_every))
    pending = [job.run for job in jobs]

    device = "Slurm" if slurm else machine.choose_device(experiment.device) if jobs else ""
    check_systems(pending)
    store.require_writable()
    if note := runs[0].setup.corpus.note:
        log.info(note)
    warn_of_leaks(runs)
    if experiment.keep_models:
        warn_of_missing_models(runs, store, experiment.force)
    log.info(
        f"{runs[0].setup.corpus.name}, recipe {runs[0].setup.recipe}: "
        f"{plural(len(outcome.skipped), 'run')} already stored, {len(jobs)} to do{f' on {device}' if jobs else ''}."
    )
    if device == "cpu":
        warn_if_long_on_cpu(pending)

    queue = RunQueue(jobs, outcome, progress or Progress())
    if slurm:
        outcome.submitted.extend(slurm.submit(jobs))
    elif jobs and experiment.jobs > 1:
        run_in_workers(queue, machine.share_out(device, experiment.jobs))
    else:
        while queue.waiting:
            queue.follow(job := queue.take())
            queue.settle(job, job.attempt(device, queue.progress.advanced))
    return outcome
