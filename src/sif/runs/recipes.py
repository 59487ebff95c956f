"""Version numbers of the expensive steps, such as training and sampling.

Editing the code reruns cheap steps automatically, but never these. Increment a number when a change
alters its step's output, so that every run repeats that step.
"""

LM_RECIPE = 2
CLASSIFIER_RECIPE = 2
JOINT_CLASSIFIER_RECIPE = 2
EDGE_PREDICTOR_RECIPE = 2
SAMPLING_RECIPE = 2
