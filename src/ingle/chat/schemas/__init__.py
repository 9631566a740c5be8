"""JSON schemas, brought into a form that a grammar can enforce."""
