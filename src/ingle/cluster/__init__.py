"""Joins several machines into one server: pairing, discovery, forwarding and placement."""
