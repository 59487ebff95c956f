"""The study's section of the report."""
