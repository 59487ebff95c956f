"""Script induction (Sancheti and Rudinger 2022)."""
