"""mlx-lm's models and caches, as a runner under the scheduler."""
