"""The command line on a store in PostgreSQL: what is different there, and what can go wrong."""

from rig import DONE, FIX, HOLD, PASS, on_postgres


@on_postgres
def test_a_detached_run_is_steered_from_other_processes(rig):
    rig.configure(f"{HOLD}; {FIX}", PASS)
    assert rig.run("--detach").code == 0
    rig.noted("holding")
    assert rig.cli("pause", "job").code == 0 and rig.status()["status"] == "paused"
    assert rig.cli("interject", "job", "Mind the zero").code == 0
    rig.release()
    assert rig.cli("resume", "job").code == 0
    assert rig.cli("wait", "job", "--json").ending == DONE
    assert "Mind the zero" in rig.prompt("developer") and not (rig.state / "store.db").exists()
