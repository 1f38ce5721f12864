# For `stretto swarm --specs examples/specs --out /tmp/answers --pipeline examples/swarm.yaml`.
version: "2.0"
project_root: project
agents:
  left: {role: worker, runtime: claude, max_parallel: 2}
  right: {role: worker, runtime: codex}
swarm: {fanout: 4}
