"""What test runners say of a check, by hooks, JUnit XML and their output."""
