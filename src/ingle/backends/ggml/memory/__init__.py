"""How much memory a model needs, and the context and devices that fit."""
