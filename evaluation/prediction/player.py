"""Asking any agent for its guesses."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from umsd.agents.protocol import Agent
from umsd_env._shared.arrays import Array
from umsd_env._shared.errors import UmsdError
from umsd_env.data import Dataset
from umsd_env.graph import VisitGraph
from umsd_env.views import has_target_time, open_view, view_with_space


class Player:
    """Shows an agent positions through its view, and carries its state from one batch to the next."""

    def __init__(self, agent: Agent, dataset: Dataset, view: str | None, target_time: bool | None, ranks: bool) -> None:
        if not callable(getattr(agent, "predict", None)):
            raise UmsdError(f"An agent needs a predict(observation) method, and {type(agent).__name__} has none.")
        if hasattr(agent, "for_stops"):
            agent = agent.for_stops(dataset)
        if hasattr(agent, "check_stops"):
            agent.check_stops(dataset)
        space = getattr(agent, "observation_space", None)
        needs_time = bool(getattr(agent, "target_time", has_target_time(space)))
        if needs_time and target_time is False:
            raise UmsdError("The agent learned with the target's time, so it cannot be scored without it.")
        self._agent, self.graph = agent, VisitGraph(dataset, target_time=needs_time or bool(target_time))
        name = view or getattr(agent, "view", None) or view_with_space(space)
        self.view = open_view(name, self.graph)
        if _is_sb3(agent) and space is not None and _shapes(space) != _shapes(self.view.observation_space):
            raise UmsdError(
                f"The model's observations are not those of the {name} view. Check `view` and `target_time`. If a"
                " wrapper has reshaped them, score an object with a `view`, whose predict reshapes them in the same"
                " way and asks the model."
            )
        n_actions = getattr(getattr(agent, "action_space", None), "n", self.view.n_actions)
        if n_actions != self.view.n_actions:
            raise UmsdError(
                f"The agent has {n_actions} actions, but the {name} view of {dataset.name} has"
                f" {self.view.n_actions}. Score it on the data it was trained on."
            )
        self.stateless = bool(getattr(agent, "stateless", False))
        self._q_values = _ranking_function(agent) if ranks else None
        self.ranks = self._q_values is not None
        self._accepted = inspect.signature(agent.predict).parameters
        self._state = None
        self._normaliser = agent.get_vec_normalize_env() if hasattr(agent, "get_vec_normalize_env") else None

    def play(self, positions: Array) -> Array:
        """Three rows: the stop guessed at each position, and how many score above and level with the true one.

        The last two are zeros if the agent does not rank, and the last is if it leaves the true stop unranked.
        """
        observation, scores = self.view.observe(positions), None
        if self._normaliser is not None:
            observation = self._normaliser.normalize_obs(observation)
        if self._q_values is not None:
            scores = self._check_scores(self._q_values(observation), positions)
        if self.stateless and scores is not None:
            actions = scores.argmax(axis=1)
        else:
            actions = self._predict(observation, positions)
        outcome = np.zeros((3, len(positions)), np.int32)
        outcome[0] = self.view.stop_of(positions, actions)
        if scores is not None:
            outcome[1:] = self._rank_true_stops(scores, positions)
        return outcome

    def _rank_true_stops(self, scores: Array, positions: Array) -> tuple[Array, Array]:
        true_action = self.view.action_of(positions, self.graph.stop[positions + 1])
        true_score = np.where(true_action >= 0, scores[np.arange(len(scores)), true_action], -np.inf)
        above, tied = _count_by_row(scores > true_score[:, None]), _count_by_row(scores == true_score[:, None])
        return above, tied * (true_score > -np.inf)

    def _predict(self, observation: Any, positions: Array) -> Array:
        offered = {
            "state": self._state,
            "episode_start": self.graph.ends_episode[positions] | (self.graph.depth[positions] == 1),
            "deterministic": True,
        }
        if "action_masks" in self._accepted:
            offered["action_masks"] = np.array(self.view.action_masks(positions))  # torch wants it writable
        answer = self._agent.predict(observation, **{key: offered[key] for key in offered if key in self._accepted})
        actions, self._state = answer if isinstance(answer, tuple) else (answer, None)
        actions = np.asarray(actions)
        if actions.shape != positions.shape or actions.dtype.kind not in "iu":
            raise UmsdError(
                f"predict was given a batch of {len(positions)} observations and must return an integer action for"
                f" each; got {actions.dtype} values of shape {actions.shape}."
            )
        if actions.min() < 0 or actions.max() >= self.view.n_actions:
            raise UmsdError(f"predict returned an action outside 0 to {self.view.n_actions - 1}.")
        return actions

    def _check_scores(self, answer: Any, positions: Array) -> Array:
        scores, shape = np.asarray(answer), (len(positions), self.view.n_actions)
        if scores.shape != shape:
            raise UmsdError(f"q_values must return scores of shape {shape}; got {scores.shape}.")
        if np.isnan(scores.max()):
            raise UmsdError("q_values returned NaN. The agent's training may have diverged.")
        return self.view.mask_scores(positions, scores)


def _count_by_row(mask: Array) -> Array:
    """As `mask.sum(axis=1)`, but twice as fast."""
    return np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1)


def _is_sb3(agent: Any) -> bool:
    return hasattr(getattr(agent, "policy", None), "obs_to_tensor")


def _shapes(space: Any) -> Any:
    return {key: box.shape for key, box in space.items()} if isinstance(space, spaces.Dict) else space.shape


def _ranking_function(agent: Any) -> Callable[[Any], Any] | None:
    if getattr(agent, "ranks_by_probability", False):
        return agent.probabilities
    if hasattr(agent, "q_values") or not _is_sb3(agent):
        return getattr(agent, "q_values", None)
    from umsd.evaluation.prediction.sb3_scores import (  # an SB3 model, so torch is loaded already
        can_rank,
        policy_scores,
    )

    return partial(policy_scores, agent.policy) if can_rank(agent.policy) else None
