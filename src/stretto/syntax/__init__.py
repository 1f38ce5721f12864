"""What can be read from source code without running it: its parts, its tests, and signs that it games them."""
