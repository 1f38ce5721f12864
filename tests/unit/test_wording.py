"""Decisions that must not change with the words of a sentence, a note or a path."""

from types import SimpleNamespace

import pytest

from stretto.actor.effects import Effects
from stretto.agents.agent import Agent, Outcome
from stretto.agents.fallback import remedy_for
from stretto.records.library import Library
from stretto.records.skill import Skill
from stretto.workspace.policy import HALT, Policy


def test_another_model_is_advised_only_if_the_provider_lacks_the_model():
    agent = Agent("one", "openai", "", "gpt")
    assert "another model" in remedy_for(None, agent, Outcome(failure="crash", detail="Gone.", unknown_model=True))
    assert remedy_for(None, agent, Outcome(failure="crash", detail="HTTP 400, no model output")) == "Fix the cause"


def test_a_path_is_not_critical_for_having_that_word_in_it(tmp_path):
    (tmp_path / "critical.txt").touch()
    action = ("bash", "rm critical.txt", tmp_path, tmp_path)
    assert Policy().rate_action(*action) == []
    assert [risk.level for risk in Policy(critical=("*.txt",)).rate_action(*action)] == [HALT]


@pytest.mark.parametrize(
    ("result", "in_doubt"),
    [
        ({"error": "Reworded.", "unknown": True}, True),
        ({"error": "It failed.", "unknown": False}, False),
        ({"error": "It was cut short, so whether it took effect is unknown. It was not made again; find out."}, True),
        ({"error": None}, False),
    ],
)
def test_an_effect_is_in_doubt_by_its_record(result, in_doubt):
    effects = Effects(SimpleNamespace(has_finished=lambda key: True, result_of=lambda key: result), "scope")
    effects.made["key"] = "send()"
    assert effects.in_doubt is in_doubt


def test_undoing_a_merge_leaves_a_skill_that_was_removed_since(store):
    library = Library(store, "", ())
    old, other, new = (Skill(name, "guidance", "About it.", "Do it.") for name in ("old", "other", "new"))
    library.keep(old, None, "added")
    library.keep(other, None, "added")
    library.keep(new, None, "added", absorbs=["old", "other"])
    library.keep(old, None, "added again")
    library.remove("old", None, "merged into the wiki")
    library.undo("new")
    assert [entry.skill.name for entry in library.all()] == ["other"]
