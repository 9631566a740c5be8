"""Finds models by name, downloads them, and tells what their files hold."""
