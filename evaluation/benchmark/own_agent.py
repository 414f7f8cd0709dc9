"""umsd's own agent as an entrant."""

from umsd.agents.city import City
from umsd.agents.settings import AgentSettings
from umsd.evaluation.benchmark.task import Task
from umsd.training.start import import_pykeen
from umsd.training.train import COPIES, fit, start_agent
from umsd_env.graph import VisitGraph


class OwnAgent:
    """Trains as in `umsd run`, in the task's environment, which keeps it to the budget."""

    stateless = ranks_by_probability = True

    def __init__(self, settings: AgentSettings, task: Task) -> None:
        dataset, self.target_time, self._task = task.full_dataset, task.target_time, task
        with task.clock_stopped():  # only the first run would pay for building these, and no rival pays for imports
            City.of(dataset)
            import_pykeen()
        agent = self._agent = start_agent(dataset, settings, task.seed, env=task.make_sb3_env(COPIES))
        self.predict, self.probabilities = agent.predict, agent.probabilities
        self.stop_embeddings, self.reveal = agent.stop_embeddings, agent.reveal
        with task.clock_stopped():  # the features are compiled on their first use
            agent.predict(VisitGraph(dataset, target_time=task.target_time).observe(0))

    def learn(self, total_timesteps: int) -> None:
        """The benchmark's budget takes the place of the settings' `max_steps`."""
        fit(self._agent, self._task.full_dataset, self._task.reward, total_timesteps)
