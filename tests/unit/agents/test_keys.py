"""Which key goes with which address. Every key here is made up."""

import asyncio
import os

import pytest
from support.keys import GATEWAY, HEADERS, KEY, LOGIN, OAUTH, TOKEN, URL

from stretto.agents.agent import Agent
from stretto.agents.fallback import Seat
from stretto.agents.runtimes import access_of
from stretto.app.planning.agent_catalog import AgentCatalog
from stretto.app.planning.host import Host
from stretto.config import swarm_conf
from stretto.config.schema import Config
from stretto.core.errors import StrettoError
from stretto.flows.spec import Spec
from stretto.memory import web
from stretto.memory.settings import Web
from stretto.models import embeddings
from stretto.models.providers import credentials
from stretto.workspace.project import Project

LOCAL = "http://127.0.0.1:9/v1"

ISSUED = "sk-ant-api03-made-up"


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Sets the whole environment."""

    def export(variables):
        monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), **variables})

    return export


def given_to(runtime, own=None, billing="auto"):
    env = access_of(Agent("it", runtime, runtime, env=own or {}, billing=billing)).env
    return {name: value for name, value in env.items() if name.endswith(("_KEY", "_TOKEN", "_URL", "_HEADERS"))}


@pytest.mark.parametrize(
    ("exported", "own", "billing", "given"),
    [
        ({URL: GATEWAY, TOKEN: "g", KEY: ISSUED}, {}, "auto", {URL: GATEWAY, TOKEN: "g"}),
        ({URL: GATEWAY, TOKEN: "g", HEADERS: "X: y"}, {}, "subscription", {OAUTH: LOGIN}),
        ({URL: "https://api.anthropic.com/", KEY: "k"}, {}, "auto", {URL: "https://api.anthropic.com/", OAUTH: LOGIN}),
        ({KEY: ISSUED, HEADERS: "X: y"}, {URL: LOCAL}, "auto", {URL: LOCAL, TOKEN: "none"}),
        ({KEY: ISSUED}, {URL: LOCAL}, "api", {URL: LOCAL, KEY: ISSUED}),
        ({KEY: ISSUED}, {URL: LOCAL, TOKEN: "own"}, "api", {URL: LOCAL, TOKEN: "own"}),
        ({URL: GATEWAY, TOKEN: "g"}, {KEY: ISSUED}, "auto", {KEY: ISSUED, OAUTH: LOGIN}),
        ({URL: GATEWAY, TOKEN: "g"}, {TOKEN: "own"}, "auto", {URL: GATEWAY, TOKEN: "own"}),
        (
            {URL: GATEWAY, TOKEN: "g"},
            {URL: "https://api.anthropic.com"},
            "auto",
            {URL: "https://api.anthropic.com", OAUTH: LOGIN},
        ),
    ],
)
def test_a_cli_gets_a_key_and_an_address_that_belong_together(export, exported, own, billing, given):
    export(exported | {OAUTH: LOGIN})
    assert given_to("claude", own, billing) == given


def test_a_subscription_with_another_address_is_refused(export):
    export({OAUTH: LOGIN})
    with pytest.raises(StrettoError, match="would send that login to another host"):
        given_to("claude", {URL: GATEWAY}, "subscription")


def test_codex_and_gemini_keep_their_logins_and_keys_from_other_hosts(export, tmp_path):
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/auth.json").write_text("{}")
    export({"OPENAI_BASE_URL": LOCAL})
    assert given_to("codex") == {}
    export({"OPENAI_BASE_URL": GATEWAY, "OPENAI_API_KEY": "g", "CODEX_API_KEY": "openai's", "GEMINI_API_KEY": "k"})
    assert given_to("codex") == {"OPENAI_BASE_URL": GATEWAY, "OPENAI_API_KEY": "g"}
    own = {"GOOGLE_GEMINI_BASE_URL": LOCAL}
    assert given_to("gemini", own) == own | {"GEMINI_API_KEY": "none"}


def test_a_preset_does_not_send_its_key_to_the_gateway_of_the_agent_that_it_replaced(export):
    export({"MOONSHOT_API_KEY": "kimi's"})
    given = given_to("kimi", {URL: GATEWAY, TOKEN: "g"})
    assert (given[URL], given[TOKEN]) == ("https://api.moonshot.ai/anthropic", "kimi's")


@pytest.mark.parametrize(
    ("own", "exported", "files", "given"),
    [
        ({URL: LOCAL}, {KEY: "k"}, [], {URL: LOCAL}),
        ({URL: LOCAL}, {}, [{KEY: "k"}], {URL: LOCAL}),
        ({URL: LOCAL}, {URL: GATEWAY, KEY: "g"}, [{URL: LOCAL, KEY: "l"}], {URL: LOCAL, KEY: "l"}),
        ({URL: LOCAL, KEY: "k"}, {URL: GATEWAY}, [], {URL: LOCAL, KEY: "k"}),
        ({KEY: ISSUED}, {URL: GATEWAY, KEY: "g"}, [], {KEY: ISSUED}),
        ({}, {}, [{URL: GATEWAY}, {KEY: "k"}], {KEY: "k"}),
        ({}, {URL: LOCAL}, [{URL: GATEWAY, KEY: "g"}], {URL: LOCAL}),
        ({}, {URL: LOCAL}, [{KEY: "k"}], {URL: LOCAL, KEY: "k"}),
        ({}, {URL: GATEWAY, TOKEN: "g"}, [{KEY: ISSUED}], {KEY: ISSUED}),
    ],
)
def test_a_model_gets_a_key_and_an_address_that_belong_together(export, tmp_path, own, exported, files, given):
    export(exported)
    paths = [tmp_path / f"{number}.env" for number in range(len(files))]
    for path, variables in zip(paths, files, strict=True):
        path.write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    assert credentials("anthropic", own, list(map(str, paths))) == given


def test_openrouters_embeddings_are_asked_of_openrouter(export, host):
    export({"OPENROUTER_API_KEY": "made-up", "OPENAI_BASE_URL": host.url, "https_proxy": host.url})
    host.RequestHandlerClass.do_CONNECT = host.RequestHandlerClass.do_POST
    with pytest.raises(StrettoError, match="gave no embeddings"):
        embeddings.embedder("openrouter:some/model")(["text"])
    assert "openrouter.ai:443" in host.heard and "made-up" not in host.heard


def test_tavilys_key_is_not_sent_to_a_search_server_of_ones_own(export, host):
    export({"TAVILY_API_KEY": "made-up"})
    with pytest.raises(StrettoError, match="searxng"):
        asyncio.run(web.search(Web(url=host.url), (), "otters", 3))
    assert "q=otters" in host.heard and "made-up" not in host.heard


def test_a_workers_key_is_not_sent_to_the_addresses_of_another_agent(export):
    export({"PATH": "/usr/bin:/bin"})
    mine = {"runtime": "claude", "binary": "true", "env": {KEY: "the-workers"}}
    worker = Host(AgentCatalog(Config.model_validate({"agents": {"mine": mine}})), ["mine"])
    asked = Agent("theirs", "claude", "claude", env={URL: GATEWAY}, endpoints=(LOCAL,), away=True)
    [agent] = worker.equip(Spec(Project("."), {"developer": Seat((asked,))})).agents()
    assert (agent.env, agent.endpoints) == ({KEY: "the-workers"}, ())


def test_a_key_of_a_swarms_key_file_is_not_sent_to_an_agents_own_address(export, tmp_path):
    (tmp_path / "keys").write_text("GEMINI_API_KEY=made-up\n")
    export({swarm_conf.MASTER: str(tmp_path / "keys")})
    own = {"GOOGLE_GEMINI_BASE_URL": LOCAL}
    config = Config.model_validate({"agents": {"local": {"runtime": "gemini", "env": own}}})
    swarm_conf.apply(config, [])
    assert (config.agents["local"].env, config.agents["gemini"].env) == (own, {"GEMINI_API_KEY": "made-up"})
