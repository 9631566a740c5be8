"""Finds models by name and keeps a worker process for each loaded one."""
