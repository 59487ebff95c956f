"""Dialogues and posts, and the training examples made from them."""
