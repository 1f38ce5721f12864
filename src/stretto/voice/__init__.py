"""The fast brain: the process that holds a call, on pipecat."""
