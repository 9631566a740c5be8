"""Image models, on the diffusers library."""
