"""Steps that make a workspace ready: tools, a repository, set-up and agents."""
