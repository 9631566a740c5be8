"""What the backends that run a Hugging Face folder as it is have in common. Imports no torch."""
