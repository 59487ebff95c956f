"""Random generators seeded by a hash of their name, so that they share no state."""

import hashlib
import random


def derive_seed(*names: object) -> int:
    digest = hashlib.sha256("\x1f".join(map(str, names)).encode()).digest()
    return int.from_bytes(digest[:7])


def make_rng(*names: object) -> random.Random:
    return random.Random(derive_seed(*names))
