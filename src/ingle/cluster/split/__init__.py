"""Runs one model on several nodes, through ggml's RPC."""

from ingle.cluster.split.leader import Leader
from ingle.cluster.split.lender import Lender

__all__ = ["Leader", "Lender"]
