"""The task ledger: tasks, plans, claims, handoffs, conflicts and evidence, shared by people and agents."""
