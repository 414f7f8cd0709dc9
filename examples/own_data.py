"""Your own trips as an environment. The two tables here are synthetic: put yours in their place."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd

from umsd.agents.rivals import Markov
from umsd.evaluation.prediction import score

rng = np.random.default_rng(0)
stops = pd.DataFrame({"stop_id": [f"stop {number}" for number in range(20)]})
stops["stop_lat"], stops["stop_lon"] = 48.1 + rng.random(20) / 20, 11.5 + rng.random(20) / 20

rows = []
for card in range(100):
    home, work, shop = rng.choice(stops.stop_id, 3, replace=False)
    for day in pd.bdate_range("2024-03-04", periods=10):
        for hour, board, alight in ((8, home, work), (17, work, home if rng.random() < 0.8 else shop)):
            time = day + pd.Timedelta(hours=hour, minutes=rng.integers(60))
            rows.append((f"card {card}", time, board, time + pd.Timedelta(minutes=20), alight))
# Only the first three columns are required.
trips = pd.DataFrame(rows, columns=["card_id", "board_time", "board_stop", "alight_time", "alight_stop"])

folder = Path("out/own_data")
folder.mkdir(parents=True, exist_ok=True)
stops.to_csv(folder / "stops.csv", index=False)
trips.to_csv(folder / "trips.csv", index=False)

env = gym.make("umsd_env:UrbanMobility-v0", data=folder)
observation, _ = env.reset(seed=0)
agent = Markov(folder)
action, _ = agent.predict(observation)
observation, reward, terminated, truncated, info = env.step(action)
print(f"guessed {stops.stop_id[int(action)]}, went to {stops.stop_id[info['true_stop']]}, reward {reward:.2f}")
print(f"precision {score(agent, folder).precision:.3f}")
