"""A finished run's curve and scores, for TensorBoard."""

from pathlib import Path

from umsd.evaluation.benchmark.store import RunRecord


def log_to_tensorboard(folder: Path, run: RunRecord) -> None:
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
