"""One run, in a process of its own, so that its time and memory are its own and its crash harms no other."""

import os
import pickle
import re
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from umsd.evaluation.benchmark.entrants import Entrant
from umsd.evaluation.benchmark.task import Budget, Task
from umsd.evaluation.benchmark.training import train
from umsd.evaluation.prediction import score
from umsd.garbage import collect_seldom
from umsd_env._shared.arrays import Array
from umsd_env._shared.cache import cache_root
from umsd_env._shared.errors import UmsdError
from umsd_env.data import Dataset

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
OUTPUT_KEPT = 4000
"""How many bytes of a failed run's output are kept."""


@dataclass(frozen=True)
class Rules:
    """What all runs of a benchmark share."""

    budget: Budget
    split: str
    max_targets: int | None
    target_time: bool = False
    structure: bool | None = False
    """Whether agents with stop embeddings get structure scores. With None, only those that the user wrote do."""


@dataclass(frozen=True)
class Job:
    entrant: Entrant
    seed: int
    dataset: Dataset
    digest: str | None
    """The dataset's hash where the job was made. The worker reads the folder anew."""
    rules: Rules
    import_paths: list[str]


def run_isolated(job: Job, timeout: float | None) -> tuple[Job, dict[str, Any]]:
    """The job and its outcome. If the run failed in any way, the outcome has `error` and `output`."""
    with TemporaryFile(dir=cache_root()) as outcome, TemporaryFile(dir=cache_root()) as log:
        try:
            status = subprocess.run(
                [sys.executable, "-P", "-c", f"from {__name__} import main; main()"],
                input=pickle.dumps(job),
                stdout=outcome,
                stderr=log,
                env=os.environ | ONE_THREAD,
                timeout=timeout,
            ).returncode
            ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        except subprocess.TimeoutExpired:
            ending = f"was stopped after {timeout:g} seconds"
        outcome.seek(0)
        try:
            result = pickle.load(outcome)
        except (EOFError, pickle.UnpicklingError):
            result = {"error": f"Its process {ending}."}
        if "error" in result:
            log.seek(max(log.seek(0, os.SEEK_END) - OUTPUT_KEPT, 0))
            result["output"] = log.read().decode(errors="replace")
    return job, result


def main() -> None:
    """The worker process: a job on standard input, and its outcome on standard output."""
    collect_seldom()
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # whatever the agent prints joins the log
        try:
            outcome = _run(pickle.load(sys.stdin.buffer))
        except Exception as error:
            traceback.print_exc()
            outcome = {"error": _describe(error)}
        pickle.dump(outcome, answer)


def _run(job: Job) -> dict[str, Any]:
    if job.dataset.digest != job.digest:
        raise UmsdError(f"The files in {job.dataset.folder} are not those that the benchmark started with.")
    sys.path += [path for path in job.import_paths if path not in sys.path]
    rules, factory = job.rules, job.entrant.load()

    def train_on(dataset: Dataset) -> tuple[Any, Task]:
        return train(factory, dataset, job.seed, rules.budget, job.entrant.reward, rules.split, rules.target_time)

    agent, task = train_on(job.dataset)
    started = time.process_time()
    scored = score(agent, job.dataset, rules.split, target_time=rules.target_time, max_targets=rules.max_targets)
    reveal = getattr(agent, "reveal", None)
    outcome = {
        "reveal": None if reveal is None else bool(reveal),
        "steps": task.curve[-1]["steps"],
        "cpu_seconds": task.curve[-1]["cpu_seconds"],
        "scoring_seconds": time.process_time() - started,
        "peak_mb": _peak_mb(),
        "prediction": scored.summary(),
        "curve": task.curve,
        "by_card": np.stack(scored.by_card()),
    }
    users_own = not type(agent).__module__.startswith("umsd.")
    if (users_own if rules.structure is None else rules.structure) and hasattr(agent, "stop_embeddings"):
        outcome |= _structure(lambda half: np.asarray(train_on(half)[0].stop_embeddings()), job)
    return outcome


def _structure(embed: Callable[[Dataset], Array], job: Job) -> dict[str, Any]:
    """Embeddings that saw the cards that they are scored on would score too well, so each half learns its own."""
    try:
        from umsd.evaluation.structure import score_embeddings

        scores = score_embeddings(embed, job.dataset, seed=job.seed)
    except Exception as error:  # the prediction scores still stand
        return {"structure_error": _describe(error)}
    return {"structure": asdict(scores)} if scores else {}


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, UmsdError) else f"{type(error).__name__}: {error}"


def _peak_mb() -> float | None:
    """The process's peak resident memory, where the platform tells."""
    if sys.platform == "linux":  # its ru_maxrss starts from the parent's
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**10
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return None
