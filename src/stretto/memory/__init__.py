"""What the assistant keeps: typed tables of records, and a manager for each kind."""
