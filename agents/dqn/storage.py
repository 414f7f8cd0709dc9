"""A saved agent's two files: arrays and JSON, never a pickle."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from umsd.agents.city import City
from umsd.agents.heads.subgraph import OWN_MATCH
from umsd.agents.settings import AgentSettings
from umsd_env._shared.arrays import Array
from umsd_env._shared.errors import UmsdError
from umsd_env._shared.files import read_arrays, read_manifest, staged, write_manifest

FORMAT_1_NAMES = {
    "features_extractor.stop_table": "features_extractor.stops.vectors",
    "features_extractor.area_table": "features_extractor.areas",
    "features_extractor.state": "features_extractor.h_con",
    "features_extractor.": "features_extractor.",
    "reward_mass": "head.reward_range",
    "q_net.": "head.layers.",
    "": "head.",
}
"""How a weight's name began in format 1, and how it begins now. The first that fits applies."""


@dataclass(frozen=True)
class StoredAgent:
    settings: AgentSettings
    target_time: bool
    training: dict[str, Any]
    city: City
    weights: dict[str, Array]
    has_all_weights: bool = True
    """False for format 1. The weights that it lacks are zeros, with which it predicts as it did."""

    def weights_for(self, network: torch.nn.Module) -> dict[str, torch.Tensor]:
        """The state of this network. An agent that was stored without scalers reads its features unscaled."""
        start = network.state_dict()
        zeros = {} if self.has_all_weights else {name: torch.zeros_like(tensor) for name, tensor in start.items()}
        unscaled = {name: tensor for name, tensor in start.items() if name.endswith(("scaler.shift", "scaler.scale"))}
        return zeros | unscaled | {name: torch.from_numpy(array) for name, array in self.weights.items()}

    def write(self, folder: Path) -> None:
        arrays = {f"city/{field.name}": getattr(self.city, field.name) for field in fields(City)}
        arrays |= {f"weights/{name}": array for name, array in self.weights.items()}
        manifest = {"settings": self.settings.to_json(), "target_time": self.target_time, "training": self.training}
        with staged(folder) as scratch:
            np.savez_compressed(scratch / "agent.npz", allow_pickle=False, **arrays)
            write_manifest(scratch / "agent.json", manifest)

    @classmethod
    def read(cls, folder: Path) -> "StoredAgent":
        if folder.is_file():
            raise UmsdError(f"An agent is a folder with agent.json and agent.npz, but {folder} is a file.")
        manifest = read_manifest(folder / "agent.json")
        parts: dict[str, dict[str, Array]] = {"city": {}, "weights": {}}
        for key, array in read_arrays(folder / "agent.npz").items():
            part, _, name = key.partition("/")
            parts[part][name] = array
        settings, training = AgentSettings.from_json(manifest["settings"]), manifest["training"]
        if manifest["format_version"] == 1:
            return cls(settings, False, training, _city_of_format_1(parts["city"]), _renamed(parts["weights"]), False)
        return cls(settings, manifest["target_time"], training, City.from_arrays(parts["city"]), parts["weights"])


def _city_of_format_1(arrays: dict[str, Array]) -> City:
    """It held the counts of eight folds of cards for training, and last those of all cards."""
    changed = {
        "next_stops": arrays["next_stops"][-1],
        "next_shares": arrays["next_shares"][-1],
        "popularity": arrays["popularity"][-1, :-1],
        "n_areas": np.array(max(arrays["n_areas"], arrays["stop_area"].max() + 1)),
        "link_service_as_written": arrays["link_service"],  # it held the one that its update rule reads
        "centre": np.full(2, np.nan),
        "n_moves": np.array(100 * len(arrays["stop_ids"])),
    }
    return City.from_arrays(arrays | changed)


def _renamed(weights: dict[str, Array]) -> dict[str, Array]:
    renamed = {}
    for name, array in weights.items():
        old = next(start for start in FORMAT_1_NAMES if name.startswith(start))
        renamed[FORMAT_1_NAMES[old] + name.removeprefix(old)] = array
    if "head.key.weight" in renamed:
        renamed["head.key.weight"] /= OWN_MATCH
    return renamed
