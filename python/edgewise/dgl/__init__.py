"""DGL's methods of a graph, as views of the operators."""
