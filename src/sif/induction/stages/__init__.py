"""Post-processing stages. `sif.induction.methods` registers them and composes the methods."""
