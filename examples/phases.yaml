# Phases of your own choice: a plan, the develop loop, and a last review of the whole project.
version: "2.0"
project_root: project
phases: [planning, dev, review]
agents:
  architect: {role: architect, pipeline_role: planner, runtime: claude, system_prompt_path: prompts/architect.md}
  developer: {role: developer, runtime: claude}
  reviewer: {role: reviewer, runtime: codex}
project:
  test_command: python3 -m unittest
