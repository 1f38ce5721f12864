# An analysis whose report is committed for the next stage, which is another pipeline file.
version: "2.0"
project_root: project
agents:
  developer: {role: developer, runtime: claude}
  reviewer: {role: reviewer, runtime: codex}
moa: {agents: 2}
chain:
  stages:
    - {name: study, mode: "moa:plan", output_map: {prd/moa-plan.md: prd/tech-design.md}}
    - {name: build, pipeline: ../code-dev.yaml}
