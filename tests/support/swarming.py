"""Driving `stretto swarm` with scripted agents."""

CONFIRM = "echo 'VERDICT: confirmed'"

ID = "${STRETTO_RUN#job.}"


def agent(rig, name, worker=None, verifier=CONFIRM, **fields):
    script = f"""case $STRETTO_ROLE in
      planner) printf -- 'The parts:\\n1. PART-ONE?\\n2. PART-TWO?\\n';;
      synthesizer) echo SYNTHESIS;;
      verifier) {verifier};;
      *) {worker or f'echo "ANSWER-{name}-{ID}"'};;
    esac"""
    rig.agent(name, script, **fields)


def start(rig, specs, *args, agents="left,right", **top):
    rig.configure(**top)
    (rig.root / "specs").mkdir(exist_ok=True)
    for name, text in specs.items():
        (rig.root / "specs" / name).write_text(text)
    if specs:
        args += ("--specs", rig.root / "specs")
    if agents:
        args += ("--agents", agents)
    return rig.start("swarm", *args, "--pipeline", rig.pipeline, "--id", "job", "--json")


def swarm(rig, *args, **options):
    return rig.finish(start(rig, *args, **options))


def prompts(count):
    return {f"q{number}.prompt": f"QUESTION-{number}" for number in range(count)}
