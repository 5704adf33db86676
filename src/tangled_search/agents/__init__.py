"""The agent interface, the registry, and each agent as a thin assembly of search and network."""
