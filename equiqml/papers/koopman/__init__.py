"""The three experiments of arXiv 2509.21895."""
