"""Runs any model of the transformers library under the scheduler."""
