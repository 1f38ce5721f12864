"""Recording what later versions must keep."""
