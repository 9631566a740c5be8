"""LiteRT-LM, which runs `.litertlm` files and takes whole conversations."""
