"""One model over the processes that `mlx.launch` starts. Rank 0 leads, and the others follow.

Activations travel by `mlx.distributed`. Orders and snapshots take a link of our own, because a
rank that waits inside MLX spins on a core, and cannot tell a lost peer from a slow one.
"""
