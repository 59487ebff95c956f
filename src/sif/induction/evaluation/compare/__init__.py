"""`sif compare`: paired tests between two runs or script tables."""
