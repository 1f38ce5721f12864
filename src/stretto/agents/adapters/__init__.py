"""An adapter for each CLI or protocol."""
