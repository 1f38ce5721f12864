"""Plain async functions, made durable by steps."""
