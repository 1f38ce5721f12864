"""Which files are `.env` files, by their names."""

TEMPLATE_WORDS = frozenset({"example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"})
# `config.env.ts` and `.env.d.ts` are programs that read the environment, not copies of it.
SOURCE_SUFFIXES = frozenset({"js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "py", "rb", "go", "rs", "php", "md"})
OTHER_NAMES = frozenset({".flaskenv", ".dev.vars"})


def is_dotenv(name: str) -> bool:
    """Whether a file of this name holds variables: `.env`, `.env.local`, `.env-prod`, `prod.env`, `.envrc`.

    Templates and editors' copies count too. `name` is the last part of a path.
    """
    name = name.lower().strip("#~")
    parts = name.replace("-", ".").replace("_", ".").split(".")
    if name in OTHER_NAMES:
        return True
    if parts[-1] in SOURCE_SUFFIXES:
        return False
    if name.startswith("."):
        return "env" in parts or "envrc" in parts
    return "env" in name.split(".")[1:]


def is_template(name: str) -> bool:
    """Whether a `.env` file is named as one to copy from, such as `.env.example`. It is harmless if git tracks it."""
    parts = name.lower().replace("-", ".").replace("_", ".").split(".")
    return not TEMPLATE_WORDS.isdisjoint(parts)
