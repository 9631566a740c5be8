"""The HTTP routes: a module or package for each dialect, which translates and lists its routes."""
