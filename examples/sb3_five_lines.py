"""Train Stable-Baselines3's PPO on the built-in synthetic city, and score it on the test split."""

from stable_baselines3 import PPO

from umsd.agents.vec_env import make_vec_env
from umsd.evaluation.prediction import score

model = PPO("MlpPolicy", make_vec_env(view="candidates"), gamma=0, ent_coef=0.15, n_steps=16, batch_size=1024)
print(f"precision {score(model.learn(200_000)).precision:.3f}")
