"""What `stretto run` takes has the same effect from Python, over HTTP and over MCP."""

import asyncio

import pytest
from mcp import Client, StdioServerParameters
from support.acting import say
from support.rig import FIX, HOLD, PASS, QUICK, STRETTO, until
from support.serving import TOKEN, Server
from support.swarming import agent

import stretto

ASKED = {"id": "job", "hidden_checks": [QUICK], "scope": ["docs/"], "turn_timeout": 77, "land": True}


@pytest.fixture
def in_process(rig, monkeypatch):
    for name, value in rig.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(rig.repo)
    rig.detached = True


def from_python(rig):
    asyncio.run(stretto.start("Make add work", **ASKED))


def over_http(rig):
    rig.env["STRETTO_TOKEN"] = TOKEN
    assert Server(rig)("POST", "/runs", {"goal": "Make add work", **ASKED}).code == 201


def over_mcp(rig):
    async def main():
        async with Client(StdioServerParameters(command=STRETTO, args=["mcp"], env=rig.env, cwd=rig.repo)) as client:
            assert not (await client.call_tool("start_run", {"goal": "Make add work", **ASKED})).is_error

    asyncio.run(main())


@pytest.mark.parametrize(("start", "hidden_checks"), [(from_python, 1), (over_http, 2), (over_mcp, 2)])
def test_a_run_takes_hidden_checks_a_scope_and_a_timeout_and_lands(rig, in_process, start, hidden_checks):
    """A client's hidden checks are added to the project's, which only the user may replace."""
    rig.configure(FIX, PASS, checks={"hidden": ["test -e calc.py"]})
    rig.commit({"stretto.yaml": rig.pipeline.read_text()})
    start(rig)
    until(lambda: "a + b" in rig.show("calc.py", "main"))
    run = rig.status()
    assert (run["hidden_checks"], run["limits"]["turn_timeout"]) == (hidden_checks, 77)
    assert "docs/" in rig.prompt("developer")
    assert rig.cli("wait", "job.land-1").code == 0


async def finished(starting):
    return await (await starting).wait()


@pytest.mark.slow
def test_python_starts_a_swarm_and_a_call(rig, in_process):
    for name in ("left", "right"):
        agent(rig, name)
    rig.configure()
    swarm = stretto.swarm("Why?", agents=["left", "right"], fanout=1, pipeline=rig.pipeline, id="job")
    run = asyncio.run(finished(swarm)).data
    assert (run["status"], run["kind"], run["fanout"]) == ("done", "swarm", 1)
    assert [branch["verdict"] for branch in run["branches"]] == ["confirmed", "confirmed"]
    call = asyncio.run(finished(stretto.call("left", "@not a file", pipeline=rig.pipeline)))
    assert (call.status, call.data["goal"]) == ("done", "@not a file") and call.answer.startswith("ANSWER-left")


def test_python_starts_the_actor(actor, in_process):
    actor.script(say("Forty-two"))
    run = asyncio.run(finished(stretto.act("Count", model=actor.model, no_store=True, max_iterations=3)))
    assert (run.status, run.answer, run.data["limits"]["max_iterations"]) == ("done", "Forty-two", 3)


def test_a_resume_that_is_refused_leaves_the_pause_and_a_diff_is_the_same_as_the_commands(rig, in_process):
    rig.configure(f"{HOLD}; {FIX}", PASS)
    rig.start_run()
    rig.noted("holding")

    async def main():
        run = await stretto.attach("job")
        await run.pause()
        with pytest.raises(stretto.StrettoError, match="only once it has halted"):
            await run.resume(turn_timeout=5)
        assert (await run.status()).status == "paused"
        await run.resume()
        rig.release()
        assert (await run.wait()).verified
        return await run.diff(1, stat=True)

    stat = asyncio.run(main())
    assert "1 file changed" in stat and stat == rig.cli("diff", "job", "--round", 1, "--stat").out
    assert "has no round 2" in rig.cli("diff", "job", "--round", 2).err


def test_a_swarm_that_python_takes_up_counts_as_detached(rig, in_process):
    rig.agent("worker", "exit 1")
    rig.configure(sandbox={"mode": "none", "unattended": "required"}, swarm={"retries": 0})
    rig.write({"specs/a.prompt": "Why?"})
    flags = ["--specs", "specs", "--agents", "worker", "--no-verify", "--no-synthesis", "--pipeline", rig.pipeline]
    assert rig.cli("swarm", *flags, "--id", "job").code == 2
    run = asyncio.run(stretto.attach("job"))
    for change in (run.retry_branch, run.add_branch):
        with pytest.raises(stretto.StrettoError, match="sandbox is required of a detached run"):
            asyncio.run(change("a"))
