# Independent features, each in a worktree of its own, merged one at a time.
version: "2.0"
project_root: project
agents:
  developer: {role: developer, runtime: claude}
  reviewer: {role: reviewer, runtime: codex}
project:
  test_command: python3 -m unittest
parallel_dev:
  features:
    - {name: code, task: Implement slugify in slug.py.}
    - {name: changelog, task: Start CHANGELOG.md., checks: [test -s CHANGELOG.md]}
