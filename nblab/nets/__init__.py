"""Nets as descriptions: the graph, its sizes, and its lowering to a tape."""
