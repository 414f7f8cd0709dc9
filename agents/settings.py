"""The agents, as choices of parts for one algorithm."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from umsd.agents.parts import Choice, name_of
from umsd_env._shared.errors import UmsdError

PARTS = ("start", "extractor", "pooling", "update", "head", "loss", "embedding_loss")
OPTIONS = {"priority": ("td", "reward", "uniform"), "optimizer": ("muon", "adam")}


@dataclass(frozen=True)
class AgentSettings:
    """How an agent is built and trained. The defaults are the `umsd` agent.

    Each part is a name or a class of your own. docs/architecture.md says what each class must offer.
    """

    start: Choice = "TransD"
    """The pykeen model that starts the embeddings, or `random`."""
    extractor: Choice = "card"
    """What the state describes: the travelling `card`, or the `whole_graph`."""
    pooling: Choice = "hierarchical"
    """From a card's stops to its vector: `hierarchical` or `none`."""
    update: Choice = "gated"
    """Eq. 7, 9 and 10: `gated`, `isotropic` or `sigmoid`."""
    head: Choice = "subgraph"
    """From the state to action values: `subgraph`, `history` or `dense`."""
    loss: Choice = "reward"
    """What teaches the action values: `reward`, `revealed_stop` or `huber`."""
    embedding_loss: Choice = "moves"
    """What else teaches the embeddings: `moves` or `none`."""
    priority: str = "td"
    """What replay favours: `td` (eq. 3), `reward` (eq. 2) or `uniform`."""
    optimizer: str = "muon"
    """For the head's matrices: `muon` or `adam`."""
    dimensions: int = 32
    gamma: float = 0.9
    exploration: float = 0.5
    """The share of training steps in which the agent may try another stop than its best."""
    learning_rate: float = 0.05
    embedding_learning_rate: float = 0.05
    """For the stops' vectors. Both rates fall as training goes on."""
    batch_size: int = 576
    buffer_size: int = 65_536
    target_rate: float = 0.005
    """How far the target network moves to the online one per update. Its running average is the trained agent."""
    max_steps: int | None = None
    """Training ends here unless validation ends it sooner. None suits it to the size of the data."""
    patience: int = 3
    """Stop after this many validation checks without a clear gain."""

    def __post_init__(self) -> None:
        for part in PARTS:
            if not isinstance(getattr(self, part), str | type):
                raise UmsdError(f"{part} must be a name or a class; got {getattr(self, part)!r}.")
        for name, options in OPTIONS.items():
            if getattr(self, name) not in options:
                raise UmsdError(f"{name} must be one of {', '.join(options)}; got {getattr(self, name)!r}.")
        counts = (self.max_steps, self.batch_size, self.buffer_size, self.patience, self.dimensions)
        if any(count is not None and count < 1 for count in counts):
            raise UmsdError("max_steps, batch_size, buffer_size, patience and dimensions must be at least 1.")

    @property
    def name(self) -> str:
        """The agent of `AGENTS` that has this method, whatever its other settings, else `custom`."""
        return next((name for name, agent in AGENTS.items() if agent._method == self._method), "custom")

    @property
    def _method(self) -> list[str]:
        return [name_of(getattr(self, part)) for part in (*PARTS, "priority")]

    def to_json(self) -> dict[str, Any]:
        """The settings, with each part by name."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return values | {part: name_of(values[part]) for part in PARTS}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "AgentSettings":
        """Read what `to_json` gave, or what format 1 stored."""
        return cls(**(_parts_for_flags(**stored) if "literal" in stored else stored))


def _parts_for_flags(literal: bool, anisotropy: bool, transd: bool, reveal: bool, **others: Any) -> dict[str, Any]:
    """Format 1 stored four flags, and always had 128 dimensions."""
    if literal:
        settings = replace(AGENTS["paper"], update="sigmoid" if anisotropy else "isotropic_sigmoid")
    else:
        settings = replace(
            AGENTS["supervised" if reveal else "reward_only"], update="gated" if anisotropy else "isotropic"
        )
    return settings.to_json() | {"start": "TransD" if transd else "random", "dimensions": 128} | others


_UMSD = AgentSettings()
AGENTS = {
    "umsd": _UMSD,
    "reward_only": replace(_UMSD, embedding_loss="none"),
    "supervised": replace(_UMSD, loss="revealed_stop"),
    "paper": AgentSettings(
        extractor="whole_graph",
        update="sigmoid",
        head="dense",
        loss="huber",
        embedding_loss="none",
        optimizer="adam",
        dimensions=128,
        exploration=0.1,
        learning_rate=1e-3,
    ),
    "no_pooling": replace(_UMSD, pooling="none"),
    "no_embeddings": replace(_UMSD, start="random", head="history", embedding_loss="none"),
    "no_anisotropy": replace(_UMSD, update="isotropic"),
    "no_transd": replace(_UMSD, start="random"),
    "no_priority": replace(_UMSD, priority="uniform"),
}


def agent_settings(agent: str | AgentSettings) -> AgentSettings:
    """Look up a named agent."""
    if isinstance(agent, AgentSettings):
        return agent
    if agent not in AGENTS:
        raise UmsdError(f"There is no agent {agent!r}. Choose from {', '.join(AGENTS)}.")
    return AGENTS[agent]
