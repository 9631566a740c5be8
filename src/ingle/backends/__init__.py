"""The runtimes that compute logits."""
