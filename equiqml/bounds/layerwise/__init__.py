"""The bounds of arXiv 2603.22964."""
