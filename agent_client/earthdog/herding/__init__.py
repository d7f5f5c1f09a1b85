"""Dogs that learn to herd: the paper's two schedules, an adaptive one, and baselines."""
