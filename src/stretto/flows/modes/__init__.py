"""A module for each way of working. `table.py` lists them."""
