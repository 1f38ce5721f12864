"""Starting runs of each kind, resuming them, and what follows them."""
