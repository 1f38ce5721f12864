"""The worktrees in which agents and checks work, and the branches that keep the work."""
