# The critic's prompt. Each question follows the script in a conversation of its own.
instruction: >-
  You check lists of steps for everyday activities. You ignore spelling and style.
  Short lists are fine.

questions:
  - Is this list logical and free of mistakes? Yes or No.
  - Could someone do exactly these steps, in this order? Yes or No.

# sense = 100 * sigmoid(scale * log-odds + bias), fitted for SmolLM3-3B by benchmarks/critic.py
scale: 1.83
bias: -7.7
