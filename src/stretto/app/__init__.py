"""What Stretto does for a person, whichever surface asks for it."""
