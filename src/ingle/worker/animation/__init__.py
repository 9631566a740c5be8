"""The process that draws and encodes one animation."""
