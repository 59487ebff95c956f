"""Script induction and connective relabeling: LM generation with classifier post-processing."""
