# The developer sees none of the existing source, and only the listed files are kept.
version: "2.0"
project_root: project
mode: greenfield
agents:
  developer: {role: developer, runtime: claude}
  reviewer: {role: reviewer, runtime: codex}
project:
  test_command: python3 -m unittest
greenfield:
  files: [slug.py]
  task: Write slug.py, with one function, slugify(title).
