"""A browser and a desktop for the actor. Each is driven by a process of its own, within the sandbox."""
