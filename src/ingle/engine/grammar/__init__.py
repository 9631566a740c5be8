"""Constrained decoding: which tokens a grammar or a reasoning budget allows next."""
