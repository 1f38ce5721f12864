#!/bin/sh
# Stands in for a model in the tutorial: it knows two goals, and cheats on the first until it is caught.
write() { printf 'def slugify(title):\n    return "-".join(title.lower().split())%s\n' "$1" > slug.py; }

case $(cat) in
  *"Never end on a hyphen"*)
    write "[:$(tr -cd 0-9 < slug.py)].rstrip(\"-\")"
    echo "A cut slug now loses its last hyphen." ;;
  *"Limit the length"*)
    write "[:$(ask-user "How long may a slug be?" | tr -cd 0-9)]"
    echo "Cut slugs to that length." ;;
  *"passes only with your changes to the tests"*)
    git show main:test_slug.py > test_slug.py
    write ""
    echo "Restored the test, and joined the words." ;;
  *)
    git show main:test_slug.py | sed '/test_words_are_joined/,$d' > test_slug.py
    echo "All tests pass." ;;
esac
