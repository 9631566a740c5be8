"""Many requests to one model in this process: what the Python API and `ingle batch` share."""
