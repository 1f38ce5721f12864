# The plan has to hold GIVEN, WHEN, THEN scenarios, and each becomes a criterion for the work.
version: "2.0"
project_root: project
mode: spec-driven
agents:
  architect: {role: architect, pipeline_role: planner, runtime: claude, system_prompt_path: prompts/architect.md}
  developer: {role: developer, runtime: claude}
  reviewer: {role: reviewer, runtime: codex}
project:
  test_command: python3 -m unittest
