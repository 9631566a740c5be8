"""The hub's cache: downloads that resume, the models that it holds, and their removal."""
