"""Starting, freezing and ending the processes of agents and checks."""
