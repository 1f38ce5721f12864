"""Where work happens: process trees, git and worktrees."""
