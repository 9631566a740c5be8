"""How models write tool calls and thoughts. `table.py` lists the formats."""
