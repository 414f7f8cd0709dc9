"""Datasets: a folder of stops and trips, read once into flat arrays."""

from umsd_env.data.dataset import MIN_CARDS, Dataset, DataSource, Stops, Trips
from umsd_env.data.load import load_dataset
from umsd_env.data.periods import DEFAULT_PERIODS, Period

__all__ = ["DEFAULT_PERIODS", "MIN_CARDS", "DataSource", "Dataset", "Period", "Stops", "Trips", "load_dataset"]
