"""How the agent learns: SB3's DQN, given its parts, with prioritised replay."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import GymEnv, TrainFreq, TrainFrequencyUnit

from umsd.agents.city import City
from umsd.agents.dqn.optimizers import make_optimizers, slow_down
from umsd.agents.dqn.running import keep_freed_memory, new_rng, one_thread
from umsd.agents.extractor import GraphExtractor
from umsd.agents.heads import Head
from umsd.agents.losses import EmbeddingLoss, Loss
from umsd.agents.network import GraphPolicy, GraphQNetwork
from umsd.agents.parts import find_part
from umsd.agents.replay import PrioritisedReplay, Transitions, new_per_batch
from umsd.agents.settings import AgentSettings
from umsd_env._shared.arrays import Array
from umsd_env._shared.errors import UmsdError
from umsd_env.graph import observation_space

MIN_STEPS_PER_UPDATE = 64
CALIBRATING_UPDATES = 16
"""The head scales its inputs by the batches of this many first updates."""
FORGETTING = 5
"""The target network averages about the last fifth of the updates, until `target_rate` moves it faster."""
ACTING_ROWS = 1024


class Update(NamedTuple):
    """What one gradient step found."""

    number: int
    slots: Array
    td_errors: Array
    loss: float
    embedding_loss: float


class GraphLearner(DQN):
    """The training half of `GraphDQN`. It learns only from an environment's observations, rewards and `info`.

    Attributes:
        curve: The validation checks made in training, each with `steps`, `cpu_seconds`, `precision` and `mrr`.
        cards_played: The values of `info["card"]` that it has seen. A trip without a card has one too.
        training_cards: How many real cards `train_agent` played, or None if they were fewer than 10.
    """

    q_net: GraphQNetwork  # type: ignore[assignment]
    q_net_target: GraphQNetwork  # type: ignore[assignment]
    replay_buffer: PrioritisedReplay
    train_freq: Any

    def __init__(
        self,
        city: City,
        settings: AgentSettings,
        target_time: bool = False,
        seed: int | None = None,
        device: str = "cpu",
        tensorboard_log: str | None = None,
    ) -> None:
        super().__init__(
            GraphPolicy,
            None,  # type: ignore[arg-type]
            learning_rate=settings.learning_rate,
            buffer_size=settings.buffer_size,
            learning_starts=0,
            batch_size=settings.batch_size,
            gamma=settings.gamma,
            seed=seed,
            device=device,
            tensorboard_log=tensorboard_log,
            _init_setup_model=False,
        )
        self.settings, self.target_time = settings, target_time
        self.reveal = find_part(Loss, settings.loss).reveal
        self.exploration_rate = 1.0 if self.reveal else settings.exploration
        self.curve: list[dict[str, float]] = []
        self.training_cards: int | None = None
        self.cards_played: set[int] = set()
        self._shown: Any = None
        self._second_thread: ThreadPoolExecutor | None = None
        self._running: Future[list[Update]] | None = None
        self._logged_at = -1
        self.action_space = spaces.Discrete(city.n_stops)
        self.set_random_seed(seed)
        self._build_networks(city)
        keep_freed_memory()

    @property
    def extractor(self) -> GraphExtractor:
        """The online network's features extractor, which holds the embeddings."""
        return self.q_net.features_extractor

    def set_weights(self, weights: dict[str, Any]) -> None:
        """Give the online and the target network these weights."""
        for network in (self.q_net, self.q_net_target):
            network.load_state_dict(weights)

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        """Go on in another environment, with any number of copies. Replay starts empty, as the rewards may differ."""
        wrapped = self._wrap_env(env, self.verbose)
        if wrapped.observation_space != self.observation_space or wrapped.action_space != self.action_space:
            raise UmsdError(
                f"This agent needs an environment with view='graph', target_time={self.target_time} and its"
                f" {self.city.n_stops:,} stops, whose observations no wrapper has changed."
            )
        self.n_envs, settings = wrapped.num_envs, self.settings
        super().set_env(wrapped, force_reset)
        if self._vec_normalize_env is not None and self._vec_normalize_env.norm_obs:
            raise UmsdError("The graph view's observations cannot be scaled. With VecNormalize, pass norm_obs=False.")
        wrapped.seed(self.seed)
        self.train_freq = TrainFreq(math.ceil(MIN_STEPS_PER_UPDATE / self.n_envs), TrainFrequencyUnit.STEP)
        self.gradient_steps = math.ceil(self.n_envs / new_per_batch(self.batch_size))
        space, actions = self.extractor.replay_space, self.action_space
        self.replay_buffer = PrioritisedReplay(
            self.buffer_size, space, actions, self.device, self.n_envs, by=settings.priority, seed=self.seed
        )
        self._loss = find_part(Loss, settings.loss)(self.q_net, self.q_net_target, self.gamma)
        self._embedding_loss = find_part(EmbeddingLoss, settings.embedding_loss)(self.extractor)
        self._optimizers = make_optimizers(self.q_net, settings)
        self.policy.optimizer = self._optimizers[0]

    @one_thread()
    def learn(self, *arguments: Any, **named: Any) -> Self:
        """As in SB3. Afterwards both networks hold the target's weights, which are the running average.

        The online network is updated on a second thread, while the target network plays the next step. Only that
        thread draws from torch's generator, and the two meet after every step, so a seed repeats exactly.
        """
        if self.env is None:
            raise UmsdError("To go on learning, an agent needs an environment: load it with one, or call set_env.")
        try:
            with ThreadPoolExecutor(1) as self._second_thread:
                return super().learn(*arguments, **named)
        finally:
            self._second_thread = None
            self._finish_updates()
            self.q_net.load_state_dict(self.q_net_target.state_dict())

    def train(self, gradient_steps: int, batch_size: int = AgentSettings.batch_size) -> None:
        """Draw batches and learn from them. Within `learn`, this returns as soon as the updates have begun."""
        drawn = [self.replay_buffer.draw(batch_size) for _ in range(gradient_steps)]
        batches = [batch._replace(observations=self.extractor.read_ahead(batch.observations)) for batch in drawn]
        self._finish_updates()
        if self._second_thread is None:
            self._take_in_updates(self._run_updates(batches))
        else:
            self._running = self._second_thread.submit(self._run_updates, batches)

    def _run_updates(self, batches: list[Transitions]) -> list[Update]:
        self.q_net.train()
        try:
            return [self._update(batch) for batch in batches]
        finally:
            self.q_net.eval()

    def _update(self, batch: Transitions) -> Update:
        state = self.extractor.state(batch.observations)
        if self._n_updates < CALIBRATING_UPDATES:
            self.q_net.head.calibrate(state, 1 / (1 + self._n_updates))
        losses, td_errors = self._loss(state, batch)
        loss, embedding_loss = (batch.weights * losses).mean(), self._embedding_loss(state, batch)
        (loss + embedding_loss).backward()
        for optimizer in self._optimizers:
            slow_down(optimizer, self._n_updates)
            optimizer.step()
            optimizer.zero_grad()
        self._n_updates += 1
        errors = td_errors.detach().cpu().numpy()
        return Update(self._n_updates, batch.slots, errors, loss.item(), embedding_loss.item())

    def _finish_updates(self) -> None:
        running, self._running = self._running, None
        if running is not None:
            self._take_in_updates(running.result())

    @torch.no_grad()
    def _take_in_updates(self, updates: list[Update]) -> None:
        """Give replay the errors and the log the losses, and let the target network follow."""
        share_kept = 1.0
        for update in updates:
            self.replay_buffer.report_errors(update.slots, update.td_errors)
            self.logger.record_mean("train/loss", update.loss)
            self.logger.record_mean("train/embedding_loss", update.embedding_loss)
            share_kept *= 1 - max(self.settings.target_rate, FORGETTING / (FORGETTING - 1 + update.number))
        for average, weight in zip(self.q_net_target.parameters(), self.q_net.parameters(), strict=True):
            average.lerp_(weight, 1 - share_kept if weight.requires_grad else 1.0)
        for copy, buffer in zip(self.q_net_target.buffers(), self.q_net.buffers(), strict=True):
            copy.copy_(buffer)

    def dump_logs(self) -> None:
        """SB3 asks every few episodes, which is many times in one step of many copies."""
        if self._logged_at != self.num_timesteps:
            self._logged_at = self.num_timesteps
            super().dump_logs()

    def _build_networks(self, city: City) -> None:
        self.city = city
        self.observation_space = observation_space(city.n_stops, self.target_time)
        self.action_space = spaces.Discrete(city.n_stops, seed=self.seed)
        self._setup_lr_schedule()
        self.policy = self._make_policy(city).to(self.device)
        self._create_aliases()

    def _make_policy(self, city: City) -> GraphPolicy:
        return GraphPolicy(
            observation_space(city.n_stops, self.target_time),
            spaces.Discrete(city.n_stops),
            self.lr_schedule,
            head_class=find_part(Head, self.settings.head),
            features_extractor_class=find_part(GraphExtractor, self.settings.extractor),
            features_extractor_kwargs={"city": city, "settings": self.settings},
        )

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        """What `get_parameters` and `set_parameters` cover. As in `save`, the optimisers' state is left out."""
        return ["policy"], []

    def _setup_learn(self, *arguments: Any, **named: Any) -> Any:
        silent = not (self._custom_logger or self.tensorboard_log or self.verbose)
        if silent:  # SB3's default logger makes a folder in the system's temporary one
            self.set_logger(Logger(None, []))
        prepared = super()._setup_learn(*arguments, **named)
        self._custom_logger &= not silent
        self._acting_rng = new_rng()
        return prepared

    def _sample_action(self, learning_starts: int, action_noise: Any = None, n_envs: int = 1) -> tuple[Array, Array]:
        if self._shown is not self._last_obs:  # the environment was reset
            self._shown, self._stored = self._last_obs, self.extractor.take_in(self._last_obs)  # type: ignore[arg-type]
        actions = self._choose_actions(self._acting_rng)
        return actions, actions

    @torch.inference_mode()
    def _choose_actions(self, rng: np.random.Generator) -> Array:
        """An action for each copy's present observation."""
        if self.reveal and self.settings.priority != "reward":
            return rng.integers(self.city.n_stops, size=self.n_envs)
        network, chosen = self.q_net_target, []
        for start in range(0, self.n_envs, ACTING_ROWS):
            part = {key: column[start : start + ACTING_ROWS] for key, column in self._stored.items()}
            chosen.append(network.head.explore(network.features_extractor.state(part), self.exploration_rate, rng))
        return torch.cat(chosen).cpu().numpy()

    def _store_transition(
        self, replay_buffer: Any, buffer_action: Array, new_obs: Any, reward: Array, dones: Array, infos: list[Any]
    ) -> None:
        """Keep the reward as `step` returned it. Of an episode's final observation, only the last stop is needed."""
        next_stops = new_obs["stops"][:, -1].copy()
        for copy in np.flatnonzero(dones):
            next_stops[copy] = infos[copy]["terminal_observation"]["stops"][-1]
        before, self._stored = self._stored, self.extractor.take_in(new_obs)
        censored = [info.get("censored", False) for info in infos]
        replay_buffer.add_step(before, self._stored, buffer_action, reward, dones, next_stops, censored)
        self._shown = self._last_obs = new_obs
        self.cards_played.update([info.get("card", 0) for info in infos])
        self.logger.record_mean("rollout/step_reward_mean", float(reward.mean()))

    def _on_step(self) -> None:
        """The target network follows in `train`, and exploration has no schedule."""
        self.logger.record("rollout/exploration_rate", self.exploration_rate)
