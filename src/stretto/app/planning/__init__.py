"""From what a person asks for to a frozen spec."""
