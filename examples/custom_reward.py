"""A reward of your own, on the built-in synthetic city: any guess within a short walk of the true stop is right."""

from stable_baselines3 import PPO

from umsd.agents.vec_env import make_vec_env
from umsd.evaluation.prediction import score
from umsd_env import Reward

WALK_KM = 0.5


def within_a_walk(hit, km):
    """`hit` and `km` are scalars in the single environment, and arrays in the vector ones."""
    return 1.0 * (km <= WALK_KM)


for name, reward in {"default": Reward(), "within a walk": within_a_walk}.items():
    envs = make_vec_env(view="candidates", reward=reward)
    model = PPO("MlpPolicy", envs, gamma=0, ent_coef=0.15, n_steps=16, batch_size=1024, seed=0).learn(200_000)
    result = score(model)  # scores never depend on the reward, so they stay comparable
    print(f"{name}: precision {result.precision:.3f}, within a walk {(result.km <= WALK_KM).mean():.3f}")
