"""The flows that take up a finished run: verifying it, landing it, and repairing what made it crash."""
