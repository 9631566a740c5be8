"""Guesses at a stream's next tokens, which the model then checks in one step."""
