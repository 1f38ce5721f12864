# A reviewed plan, the developer's reviewed proposal, and then the develop loop.
version: "2.0"
project_root: project
agents:
  architect: {role: architect, pipeline_role: planner, runtime: claude, system_prompt_path: prompts/architect.md}
  developer: {role: developer, runtime: claude}
  reviewer: {role: reviewer, runtime: codex}
project:
  test_command: python3 -m unittest
max_planning_iterations: 3
