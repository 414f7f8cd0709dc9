"""Training runs: the TransD start, the DQN, checkpoints and per-period embeddings."""
