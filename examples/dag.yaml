# Stages in worktrees of their own. Each starts when those that it depends on are merged.
version: "2.0"
project_root: project
agents:
  developer: {role: developer, runtime: claude}
  reviewer: {role: reviewer, runtime: codex}
project:
  test_command: python3 -m unittest
dag:
  - {name: code, task: Implement slugify in slug.py.}
  - {name: changelog, task: Start CHANGELOG.md., checks: [test -s CHANGELOG.md]}
  - {name: docs, task: Describe slugify in USAGE.md., dependencies: [code], timeout: 20min}
