"""One module for each wire format. Each only translates, and lists its routes."""
