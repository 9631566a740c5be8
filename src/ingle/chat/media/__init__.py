"""Decodes the images of a conversation, and gives them their places in the prompt."""
