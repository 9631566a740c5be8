"""Ingle serves open models on one's own machines. Only `__version__` is public Python."""

__version__ = "0.1.0"
