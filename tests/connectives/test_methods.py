"""The declarations of the study's predictors and methods."""

import subprocess
import sys

from sif.connectives.methods import METHODS, PREDICTOR_SPECS


def get_predictor_names(method, generator):
    return [role.trained_name for role in METHODS[method].get_models(generator)]


def test_predictors_depend_on_method_and_generator():
    assert get_predictor_names("paper", "finetuned") == ["dialogues"]
    assert get_predictor_names("paper", "organic") == ["posts"]
    assert get_predictor_names("refined", "finetuned") == ["refined", "posts"]
    assert get_predictor_names("refined", "organic") == ["refined", "posts"]


def test_predictors_refer_to_declared_methods_and_predictors():
    for spec in PREDICTOR_SPECS.values():
        assert spec.method in METHODS
        assert spec.initial_predictor in (None, *PREDICTOR_SPECS)


def test_import_loads_no_slow_library():
    code = "import sys, sif.connectives.methods; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "scipy", "textblob", "torch", "transformers"}.isdisjoint(module_names)
