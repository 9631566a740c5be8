"""Keeps a worker process for each loaded model, and shares the memory among them."""
