"""A change as a judge is shown it, within a budget that its files share."""
