# Develop and review until the checks and the review pass. The mode follows from the roles.
version: "2.0"
project_root: project
agents:
  developer: {role: developer, runtime: claude}
  reviewer: {role: reviewer, runtime: codex}
project:
  test_command: python3 -m unittest
