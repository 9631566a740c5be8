"""The worker's main loop for each kind of model."""
