"""The git command, the user's repository, and the private ones that agents get."""
