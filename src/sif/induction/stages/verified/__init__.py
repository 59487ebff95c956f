"""Stages that apply an edit only if it raises a pretrained LM's likelihood."""
