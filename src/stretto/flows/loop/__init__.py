"""The verified loop. Read `loop.py` first."""
