"""`.env` files: which names count, and that work in place cannot read them."""

import pytest

from stretto.workspace.dotenv_files import is_dotenv, is_template


@pytest.mark.parametrize(
    "name", [".env", ".ENV", ".env.local", ".env-prod", "prod.env", "prod.env.bak", ".envrc", ".env~", "..env.swp"]
)
def test_the_names_that_people_give_them_are_known(name):
    assert is_dotenv(name) and not is_template(name)


@pytest.mark.parametrize("name", ["env", "env.py", "env.sh", "vite-env.d.ts", "next.env.mjs", ".environment", ".venv"])
def test_other_files_are_not_taken_for_them(name):
    assert not is_dotenv(name)


@pytest.mark.parametrize("name", [".env.example", ".env.sample", "example.env", ".env.local.template", ".env.dist"])
def test_templates_are_told_apart(name):
    assert is_dotenv(name) and is_template(name)
