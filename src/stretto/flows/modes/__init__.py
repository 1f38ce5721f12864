"""A module for each way of working other than the plain loop."""
