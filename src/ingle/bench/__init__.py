"""Measures Ingle beside other servers."""
