"""The caps on billed spend that hold where a person has set no dollar limit."""

from support.acting import cell, say
from support.rig import DONE, FIX, PASS


def test_a_model_whose_price_is_unknown_reaches_the_cap_by_its_tokens(actor):
    actor.script(cell("1") | {"tokens": 6_000_000}, say("Too late."))
    result = actor.rig.cli("act", "Count", "--model", "openai:a-model-with-no-price", "--no-store", "--json")
    assert result.ending == (2, "budget") and result.json["usage"]["cost_usd"] is None
    assert "$30.00 of its $25.00 cap on billed spend, with an estimate" in result.json["message"]


def test_the_caps_are_shown_at_the_start_and_lifted_by_flag_or_configuration(rig):
    costs = """echo '{"cost_usd": 500}' > $STRETTO_USAGE"""
    rig.configure(f"{costs}; {FIX}", PASS)
    result = rig.run()
    assert "$25.00 billed a run, $100.00 billed a day" in result.err
    assert (result.ending, rig.calls("reviewer")) == ((2, "budget"), 0)
    assert "Today's work" in rig.resume("--budget-usd", "None").json["message"]
    rig.configure(budget={"daily_usd": "none"})
    result = rig.resume()
    assert (result.ending, rig.calls("developer")) == (DONE, 1)
