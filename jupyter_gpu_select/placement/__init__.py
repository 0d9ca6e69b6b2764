"""Which devices a kernel gets. Nothing in this package imports the Jupyter server."""
