"""How models write tool calls and reasoning. `table.py` lists the formats."""
