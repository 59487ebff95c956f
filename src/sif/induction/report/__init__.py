"""The study's section of the report, and its tables for a paper."""
