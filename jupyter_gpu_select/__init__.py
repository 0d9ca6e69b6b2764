"""Pick a GPU for each notebook in JupyterLab, and watch it live.

Every module here is internal. The probe imports this file, so it must not import Jupyter.
"""


def _jupyter_labextension_paths() -> list[dict[str, str]]:
    return [{"src": "labextension", "dest": "jupyter-gpu-select"}]


def _jupyter_server_extension_points() -> list[dict[str, object]]:
    from .app import GPUSelectApp

    return [{"module": __name__, "app": GPUSelectApp}]
