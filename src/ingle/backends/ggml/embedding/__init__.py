"""GGUF models that embed texts or rank documents."""
