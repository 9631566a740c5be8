"""Conversations to tokens, and tokens to events."""
