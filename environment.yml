# conda env create -f environment.yml && conda activate sif && pip install -e .
name: sif
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pip
  # pip compiles the packages that have no wheel for this Python.
  - c-compiler
  - cxx-compiler
  # Snakemake is not on conda-forge, and PyPI's torch brings its own CUDA.
  - pip:
      - -r requirements.txt
