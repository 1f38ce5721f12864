# Two agents state positions and criticise each other's until neither objects.
version: "2.0"
project_root: project
mode: a2a-debate
agents:
  minimalist: {role: planner, runtime: claude, task_instruction: Argue for the smallest solution that works.}
  sceptic: {role: planner, runtime: codex, task_instruction: Argue from the inputs that would break it.}
