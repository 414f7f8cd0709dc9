"""Running agents and seeds in parallel, and picking up where an earlier call stopped."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import joblib

from umsd.agents.task import Budget
from umsd.evaluation.benchmark.entrants import Agents, Entrant, entrants
from umsd.evaluation.benchmark.pages import write_leaderboard
from umsd.evaluation.benchmark.results import BenchmarkResult, summarise
from umsd.evaluation.benchmark.store import Run, Store
from umsd.evaluation.benchmark.worker import Job, Rules, run_isolated
from umsd.evaluation.prediction import MAX_TARGETS
from umsd_env.data import Dataset, DataSource, load_dataset
from umsd_env.errors import UmsdError, import_extra
from umsd_env.files import UserPath, user_path
from umsd_env.graph import VisitGraph
from umsd_env.progress import console, progress

DEFAULT_AGENTS = "umsd,markov,ppo"
DEFAULT_SECONDS = 30.0
DASK_CONNECT_SECONDS = 10


def benchmark(
    data: DataSource = None,
    agents: Agents = DEFAULT_AGENTS,
    *,
    out: UserPath,
    seeds: int = 3,
    steps: int | None = None,
    seconds: float | None = None,
    split: str = "test",
    max_targets: int | None = MAX_TARGETS,
    jobs: int = 1,
    dask: str | None = None,
    timeout: float | None = None,
    tensorboard: bool = False,
    overwrite: bool = False,
) -> BenchmarkResult:
    """Train and score agents under one budget, and write the leaderboard as Markdown, CSV and HTML.

    Runs that `out` already holds are not repeated, and its other agents stay in the tables.

    Args:
        agents: Built-in names, `FILE.py:NAME`, `MODULE:NAME`, classes or functions that take a `Task`, or
            `AgentSettings`. A dict gives them labels.
        seeds: Each agent runs with the seeds from 0 to `seeds - 1`.
        steps, seconds: The training budget of each run. With neither, it is `DEFAULT_SECONDS` of CPU time.
        split: `validation` for tuning, `test` for the final figures.
        jobs: How many runs go at once on this machine, each on one thread.
        dask: The address of a Dask scheduler to run on instead. Its workers need the same paths.
        timeout: The wall-clock seconds after which a run is stopped and reported as failed.
        tensorboard: Also write the learning curves and scores to `out/tensorboard`.
    """
    rules = Rules(budget_of(steps, seconds, DEFAULT_SECONDS), split, max_targets, structure=True)
    entered = entrants(agents)
    check_counts(seeds=seeds, jobs=jobs, max_targets=max_targets, timeout=timeout)
    if tensorboard:
        import_extra("tensorboard", "tensorboard")
    dataset = load_scorable(data, split)
    store = Store(user_path(out), "benchmark", dataset, rules, overwrite)
    for run in complete(store, entered, seeds, dataset, rules, jobs, dask, timeout):
        if tensorboard:
            _log_to_tensorboard(store.folder, run)
    runs = store.load(entered)
    for run in runs if tensorboard else ():
        _log_to_tensorboard(store.folder, run)
    result = summarise(store, runs)
    write_leaderboard(result, dataset, rules, runs)
    return result


def budget_of(steps: int | None, seconds: float | None, default_seconds: float) -> Budget:
    return Budget(steps, default_seconds if steps is None and seconds is None else seconds)


def check_counts(**counts: float | None) -> None:
    for name, count in counts.items():
        if count is not None and not count > 0:
            raise UmsdError(f"{name} must be above 0; got {count}.")


def load_scorable(data: DataSource, split: str) -> Dataset:
    """The dataset, once it is known to have targets wherever the runs will look for them."""
    if split not in ("validation", "test"):
        raise UmsdError(f"Agents are scored on the validation or the test split; got {split!r}.")
    dataset = load_dataset(data)
    graph = VisitGraph(dataset)
    for needed in ("train", "validation", split):
        graph.episodes(needed)
    return dataset


def complete(
    store: Store,
    entered: Sequence[Entrant],
    seeds: int,
    dataset: Dataset,
    rules: Rules,
    jobs: int,
    dask: str | None,
    timeout: float | None,
) -> Iterator[Run]:
    """Do the runs that the store lacks, saving and yielding each as it ends."""
    paths = [str(Path(path).resolve()) for path in sys.path]
    waiting = [
        Job(entrant, seed, dataset, dataset.digest, rules, paths)
        for seed in range(seeds)
        for entrant in entered
        if not store.has(entrant, seed)
    ]
    if kept := seeds * len(entered) - len(waiting):
        console().print(f"Resuming: {kept} of {kept + len(waiting)} runs are already in {store.folder}.")
    if not waiting:
        return
    with _backend(jobs, dask), progress("Running agents", len(waiting)) as report:
        parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1)
        outcomes = parallel(joblib.delayed(run_isolated)(job, timeout) for job in waiting)
        for done, (job, outcome) in enumerate(outcomes, start=1):
            run = store.save(job.entrant, job.seed, outcome)
            ending = f"FAILED. {run['error']}" if "error" in run else f"precision {run['prediction']['precision']:.3f}"
            console().print(f"[{done}/{len(waiting)}] {run['agent']}, seed {run['seed']}: {ending}")
            report(done)
            yield run


@contextmanager
def _backend(jobs: int, dask: str | None) -> Iterator[None]:
    """Threads are enough on one machine, since each only waits for its run's process."""
    if dask is None:
        with joblib.parallel_config("threading", n_jobs=jobs):
            yield
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(dask, timeout=DASK_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UmsdError(f"No Dask scheduler answers at {dask}: {error}") from error
    with client, joblib.parallel_config("dask", n_jobs=-1, client=client):
        yield


def _log_to_tensorboard(folder: Path, run: Run) -> None:
    from tensorboard.summary import Writer

    log = folder / "tensorboard" / f"{run['key']}-{run['seed']}"
    if "error" in run or log.exists():
        return
    writer = Writer(str(log))
    for point in run["curve"]:
        writer.add_scalar("validation/precision", point["precision"], point["steps"])
        writer.add_scalar("time/cpu_seconds", point["cpu_seconds"], point["steps"])
    for metric in ("precision", "distance_similarity"):
        writer.add_scalar(f"score/{metric}", run["prediction"][metric], run["steps"])
    writer.close()
