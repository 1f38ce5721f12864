"""Reading scenarios from a specification."""

from stretto.checks import scenarios


def test_a_long_background_is_not_copied_whole_into_every_scenario():
    text = "Background:\n" + "Given a user\n" * 1000 + "Scenario: one\nWhen it runs\nThen it ends\n"
    [scenario], problems = scenarios.parse("a.feature", text)
    assert not problems and str(scenario).startswith("GIVEN a user AND a user") and len(repr(scenario)) < 1000
