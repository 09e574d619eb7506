"""Figure 3 of arXiv 2603.22964: the generalisation gap against the complexity term."""
