"""The route network, from a GTFS feed."""

from umsd_env.network.load import load_network, read_network
from umsd_env.network.network import Line, Links, Network
from umsd_env.network.write import write_network

__all__ = ["Line", "Links", "Network", "load_network", "read_network", "write_network"]
