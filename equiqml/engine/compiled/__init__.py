"""The CPU back end: a kernel for state vectors, and the routines that it runs."""
