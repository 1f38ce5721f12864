# Two developers work apart, and the reviewer picks among those whose work was verified.
version: "2.0"
project_root: project
mode: race
race: judge
agents:
  quick: {role: developer, runtime: claude, model: haiku}
  careful: {role: developer, runtime: claude, model: opus}
  reviewer: {role: reviewer, runtime: codex}
project:
  test_command: python3 -m unittest
