"""NebulaGraph as a source of graphs and features."""
