"""Finding secrets in files and commits."""
