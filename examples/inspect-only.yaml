# One review of the project as it is, by two reviewers at once. Nothing is changed.
version: "2.0"
project_root: project
mode: inspect-only
agents:
  reviewer: {role: reviewer, runtime: codex}
  security: {role: security, pipeline_role: reviewer, runtime: claude, system_prompt_path: prompts/security.md}
reviewer_config: {reconcile_strategy: unanimous}
project:
  test_command: python3 -m unittest
