# The develop loop, asked for the smallest change that removes a fault.
version: "2.0"
project_root: project
mode: agent-fix
agents:
  developer: {role: developer, runtime: claude}
  reviewer: {role: reviewer, runtime: codex}
project:
  test_command: python3 -m unittest
scope: [slug.py]
