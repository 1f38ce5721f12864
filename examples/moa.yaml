# Parallel analyses, a synthesis, rebuttals of it, and a final report.
version: "2.0"
project_root: project
mode: moa
agents:
  first: {role: analyzer, runtime: claude}
  second: {role: analyzer, runtime: codex}
  editor: {role: synthesizer, runtime: claude}
moa: {rounds: 2}
