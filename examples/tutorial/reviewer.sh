#!/bin/sh
# Stands in for a model in the tutorial: it passes work that joins the words.
cat > /dev/null
if grep -q join slug.py; then
  echo "VERDICT: pass"
else
  printf '%s\n' "- The words are not joined." "VERDICT: request_changes"
fi
