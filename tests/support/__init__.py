"""What the tests share: the rig, scripted servers, and helpers for each area."""
