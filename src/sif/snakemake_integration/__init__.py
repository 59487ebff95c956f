"""Everything that depends on Snakemake. No other package imports it."""
