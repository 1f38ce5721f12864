"""What is read from the journal for a person to see."""
