"""The fork server imports this, and so does once what every command would otherwise do as it starts.

Nothing here may depend on the environment or the working directory, since each fork is given its own.
"""

import pkgutil
from importlib import import_module

import stretto
from stretto.agents.agent import Outcome
from stretto.checks.command import CheckPolicy
from stretto.checks.guard import Guard
from stretto.config.fields import Section
from stretto.flows import prompts
from stretto.flows.spec import Spec
from stretto.runtime.run import codec


def import_packages(*names):
    for name in names:
        package = import_module(f"{stretto.__name__}.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)


def build_validators(section):
    for each in section.__subclasses__():
        each.model_rebuild()
        build_validators(each)


def compile_prompts():
    environment = prompts._environment(())
    for name in prompts.built_in():
        environment.get_template(name + prompts.SUFFIX)


import_packages("cli", "api", "config", "flows", "ledger")
import_module("genai_prices.data")
build_validators(Section)
compile_prompts()
Guard(None, ".", CheckPolicy())  # whose many patterns are then in the cache of `re`
codec(Spec)
codec(Outcome)
