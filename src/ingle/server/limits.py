"""The most that one request may hold."""

BODY_BYTES = 100 * 2**20
JSON_DEPTH = 128
JSON_VALUES = 1_000_000
"""Once parsed, a body of tiny values takes thirty times its size."""
CHOICES = 128
PROMPTS = 128
CHOICES_OF_ALL_PROMPTS = 1024
MESSAGES = 10_000
TOOLS = 1024
IMAGES = 64
STOP_STRINGS = 256
STOP_LENGTH = 1024
TOP_LOGPROBS = 20
MODEL_NAME_LENGTH = 1024
