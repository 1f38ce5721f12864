# As full-dev, asked to keep behaviour and to leave nothing of the old way.
version: "2.0"
project_root: project
mode: migrate
agents:
  architect: {role: architect, pipeline_role: planner, runtime: claude, system_prompt_path: prompts/architect.md}
  developer: {role: developer, runtime: claude}
  reviewer: {role: reviewer, runtime: codex}
project:
  test_command: python3 -m unittest
