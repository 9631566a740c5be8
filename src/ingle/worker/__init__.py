"""The process that holds one model and joins chat, engine and backend."""
