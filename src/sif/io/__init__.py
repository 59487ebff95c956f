"""File input and output: tables, annotation sheets, downloads and model files."""
