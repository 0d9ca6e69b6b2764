"""What the extension costs, beside a bare server and jupyterlab-nvdashboard. See docs/performance.md."""
