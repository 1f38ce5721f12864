"""Configuration, wiring, and each operation declared once for every surface."""
