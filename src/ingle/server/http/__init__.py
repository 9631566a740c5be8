"""What every route stands on: connections, keys, bodies, limits and errors."""
