"""The three post-processing stages of Sancheti and Rudinger (2022)."""
