"""Urban mobility structure discovery. Names load on first use, so importing this package is instant."""

from typing import TYPE_CHECKING

from umsd.lazy import lazy_names

if TYPE_CHECKING:
    from umsd.agents.dqn import load_agent as load_agent
    from umsd.agents.settings import AgentSettings as AgentSettings
    from umsd.evaluation.benchmark import benchmark as benchmark
    from umsd.evaluation.benchmark import sensitivity as sensitivity
    from umsd.pipeline import discover as discover
    from umsd.pipeline import evaluate as evaluate
    from umsd.pipeline import report as report
    from umsd.pipeline import run as run
    from umsd.pipeline import train as train
    from umsd.result import Run as Run
    from umsd.result import load_run as load_run
    from umsd_env import UmsdError as UmsdError
    from umsd_env.areas import AreaSettings as AreaSettings
    from umsd_env.data import Period as Period
    from umsd_env.data import load_dataset as load_dataset
    from umsd_env.importing import import_taps as import_taps
    from umsd_env.network import read_network as read_network
    from umsd_env.network import write_network as write_network
    from umsd_env.simulator import simulate as simulate

__getattr__, __all__ = lazy_names(
    __name__,
    {
        "umsd.agents.settings": ("AgentSettings",),
        "umsd.evaluation.benchmark": ("benchmark", "sensitivity"),
        "umsd.pipeline": ("run", "train", "evaluate", "discover", "report"),
        "umsd.result": ("Run", "load_run"),
        "umsd.agents.dqn": ("load_agent",),
        "umsd_env": ("UmsdError",),
        "umsd_env.areas": ("AreaSettings",),
        "umsd_env.data": ("Period", "load_dataset"),
        "umsd_env.importing": ("import_taps",),
        "umsd_env.network": ("read_network", "write_network"),
        "umsd_env.simulator": ("simulate",),
    },
)


def __dir__() -> list[str]:
    return __all__
