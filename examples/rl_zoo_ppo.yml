# PPO on the built-in synthetic city, for RL Baselines3 Zoo (pip install rl_zoo3):
#
#   python -m rl_zoo3.train --algo ppo --env UrbanMobility-v0 --gym-packages umsd_env \
#       --conf-file examples/rl_zoo_ppo.yml --eval-freq -1
#
# For other data, add `data: FOLDER` to env_kwargs.
UrbanMobility-v0:
  env_kwargs:
    view: candidates
  policy: MlpPolicy
  n_envs: 32
  n_timesteps: 300000
  n_steps: 128
  batch_size: 1024
  n_epochs: 2
  learning_rate: lin_0.002
  ent_coef: 0.15  # keeps the policy from settling on the first candidate
  gamma: 0.0  # an action never changes the next state
