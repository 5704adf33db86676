"""Users' files of graphs and of states."""
