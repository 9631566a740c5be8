"""The HTTP side: guards, routes, and a dialect for each wire format."""
