"""`umsd.run` and its steps: deciding what is left to do in a run folder, and doing it."""

from pathlib import Path
from typing import Any, Unpack

from umsd.result import Run, load_run
from umsd.settings import Options, RunSettings
from umsd.steps import OUTPUTS, Steps
from umsd.workspace import Workspace, locked
from umsd_env.areas import build_areas
from umsd_env.cache import content_hash
from umsd_env.data import Dataset, DataSource, load_dataset
from umsd_env.errors import UmsdError
from umsd_env.files import UserPath, library_versions, require_unused, user_path
from umsd_env.progress import console

NEEDS = {"train": (), "evaluate": ("train",), "discover": ("train",), "report": ("train", "evaluate", "discover")}
ADDITIONS = ("compare", "card_embeddings")
"""Options that only add to results, and so can be turned on later without `overwrite`."""
ANNOUNCEMENTS = {
    "train": "Training the agent",
    "evaluate": "Scoring it on the test split",
    "discover": "Finding types and roles",
    "report": "Writing the report",
}


def run(data: DataSource = None, out: UserPath = "out", *, overwrite: bool = False, **options: Unpack[Options]) -> Run:
    """The whole job: train, evaluate, discover and report. No data means the built-in synthetic city.

    Nothing in `out` changes until the job is done. After an interruption, the same call resumes. Results made from
    other data or settings are replaced only with `overwrite`.
    """
    return _carry_out(set(NEEDS), load_dataset(data), RunSettings().with_options(options), user_path(out), overwrite)


def train(
    data: DataSource = None, out: UserPath = "out", *, overwrite: bool = False, **options: Unpack[Options]
) -> Run:
    """Train and save the agent. Like the other steps, it takes the data and options left out from the run in `out`."""
    return _step("train", data, user_path(out), overwrite, options)


def evaluate(
    data: DataSource = None, out: UserPath = "out", *, overwrite: bool = False, **options: Unpack[Options]
) -> Run:
    """Score the agent and the counting rivals on the test split, training first if need be."""
    return _step("evaluate", data, user_path(out), overwrite, options)


def discover(
    data: DataSource = None, out: UserPath = "out", *, overwrite: bool = False, **options: Unpack[Options]
) -> Run:
    """Find each period's types and roles, training first if need be."""
    return _step("discover", data, user_path(out), overwrite, options)


def report(
    data: DataSource = None, out: UserPath = "out", *, overwrite: bool = False, **options: Unpack[Options]
) -> Run:
    """Write the report, after any step that is still missing."""
    return _step("report", data, user_path(out), overwrite, options)


def _step(name: str, data: DataSource, out: Path, overwrite: bool, options: Options) -> Run:
    stored, settings = _stored(out if (out / "run.json").exists() else Workspace.latest(out))
    dataset = load_dataset(stored["data"]["folder"] if data is None and stored else data)
    return _carry_out({name}, dataset, settings.with_options(options), out, overwrite)


def _stored(out: Path | None) -> tuple[dict[str, Any], RunSettings]:
    """The record and settings of the run in `out`, or an empty record and the defaults."""
    if out is None or not (out / "run.json").exists():
        return {}, RunSettings()
    record = load_run(out).record
    try:
        return {key: record[key] for key in ("data", "steps")}, RunSettings.from_json(record["settings"])
    except (KeyError, TypeError) as error:
        raise UmsdError(f"{out / 'run.json'} is damaged: it lacks or misnames {error}.") from error


def _carry_out(named: set[str], dataset: Dataset, settings: RunSettings, out: Path, overwrite: bool) -> Run:
    if dataset.digest is None:
        raise UmsdError("A run records its data by content, so it needs a dataset folder, not data changed in memory.")
    build_areas(dataset, settings.areas)  # a bad zones file is found before the folder is touched
    require_unused(out, overwrite=True)
    with locked(out):
        stored, earlier = _stored(out)
        if not overwrite:
            settings = settings.with_options(
                {"compare": earlier.compare or None, "card_embeddings": earlier.card_embeddings or None}
            )
        done = stored.get("steps", {})
        wanted = named | set(done) | {needed for step in named for needed in NEEDS[step]}
        inputs = {step: made for step, made in _inputs(dataset, settings).items() if step in wanted}
        todo = _left_to_do(out, done, inputs, named if overwrite else set())
        workspace = Workspace.for_job(out, [inputs, todo])
        if not (overwrite or workspace.folder.exists()):
            _refuse_to_replace(out, done, inputs)
        record = {
            "data": _describe(dataset),
            "seed": settings.seed,
            "settings": settings.to_json(),
            "versions": library_versions(),
            "steps": inputs,
        }
        steps = Steps(dataset, settings, workspace, record)
        for step in todo:
            if not workspace.is_done(step):
                workspace.note(record)
                console().print(ANNOUNCEMENTS[step])
                getattr(steps, step)()
                workspace.mark_done(step)
        if todo:
            workspace.publish()
    return load_run(out)


def _left_to_do(out: Path, done: dict[str, Any], inputs: dict[str, Any], forced: set[str]) -> list[str]:
    """The steps whose results are missing, outdated or to be replaced, and those that build on them."""
    todo: list[str] = []
    for step in inputs:
        whole = done.get(step) == inputs[step] and all((out / name).exists() for name in OUTPUTS[step])
        if not whole or step in forced or any(needed in todo for needed in NEEDS[step]):
            todo.append(step)
    return todo


def _inputs(dataset: Dataset, settings: RunSettings) -> dict[str, dict[str, Any]]:
    """What each step's results depend on."""
    fields, zones = settings.to_json(), settings.areas.zones
    if zones:
        fields["areas"]["zones"] = content_hash([Path(zones)])
    training = {"data": dataset.digest, **{name: fields[name] for name in ("seed", "agent", "areas")}}
    return {"train": training, "evaluate": training, "discover": training | fields, "report": training | fields}


def _refuse_to_replace(out: Path, done: dict[str, Any], inputs: dict[str, Any]) -> None:
    require_unused(out, overwrite=bool(done))
    changed = {name for step in done for name, value in inputs[step].items() if done[step].get(name) != value}
    if conflicts := sorted(changed - set(ADDITIONS)):
        raise UmsdError(
            f"{out} holds a run that differs in: {', '.join(conflicts)}. Choose another output folder, or pass"
            " --overwrite."
        )


def _describe(dataset: Dataset) -> dict[str, Any]:
    return {
        "name": dataset.name,
        "folder": None if dataset.built_in else str(dataset.folder),
        "hash": dataset.digest,
        "synthetic": dataset.synthetic,
        **dataset.accounting,
    }
