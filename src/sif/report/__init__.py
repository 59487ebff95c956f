"""The HTML report of a run, built from TSV files and from the sections that the studies define."""
