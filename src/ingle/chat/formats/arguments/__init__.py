"""The notations in which formats write the arguments of a call. Each is read back as JSON."""
