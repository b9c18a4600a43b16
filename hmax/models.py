"""The names under which the pickles of release 0.1 look for hmax's classes.

`ImageEstimator.__setstate__` then converts their attributes, as for model files of format 1.
"""

import sys
from importlib import import_module

for _name in "standard", "learned", "classifier", "selection":
    sys.modules[f"hmax.models.{_name}"] = import_module(f"hmax._estimators.{_name}")
for _name in "presets", "filters":
    sys.modules[f"hmax.layers.{_name}"] = import_module(f"hmax.layers._{_name}")
