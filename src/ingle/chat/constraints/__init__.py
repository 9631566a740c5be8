"""Turns a request's tools, schema or grammar into a constraint on its reply."""
