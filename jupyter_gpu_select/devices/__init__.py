"""What hardware is there. Nothing in this package imports Jupyter."""
