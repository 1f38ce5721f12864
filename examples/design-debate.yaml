# Only the plan loop. The plan is left on the branch as prd/tech-design.md.
version: "2.0"
project_root: project
agents:
  architect: {role: architect, pipeline_role: planner, runtime: claude, system_prompt_path: prompts/architect.md}
  reviewer: {role: reviewer, runtime: codex}
