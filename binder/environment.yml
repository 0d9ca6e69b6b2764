name: jupyter-gpu-select
channels:
  - conda-forge
dependencies:
  - python=3.12
  - nodejs=20
  - jupyterlab>=4.1,<5
  - pip
