"""Providers of language models and of embeddings."""
