"""The critic's ROC AUC for usable scripts, and the fitted parameters of its Platt scaling.

python benchmarks/critic.py RATINGS.tsv

The table has `scenario`, `text`, `source` and `rating`. A mean rating of 4 or more is usable.
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from sif.induction import loaders
from sif.induction.defaults import DEFAULT_CRITIC
from sif.induction.script import read_scripts
from sif.io.tables import print_table
from sif.models.hub.loading import fetch_model

if __name__ == "__main__":
    scripts = read_scripts(sys.argv[1], ["source"])
    log_odds = loaders.load_critic(fetch_model(DEFAULT_CRITIC)).compute_log_odds(scripts)
    is_usable = np.array([float(script.extra_fields["rating"]) >= 4 for script in scripts])
    sources = np.array([script.get_values(["source"])[0] for script in scripts])
    rows = []
    for source in ("all", *sorted(set(sources))):
        mask = (sources == source) | (source == "all")
        rows.append({"source": source, "scripts": mask.sum(), "usable": is_usable[mask].mean()})
        if 0 < is_usable[mask].mean() < 1:
            rows[-1]["auc"] = roc_auc_score(is_usable[mask], log_odds[mask])
    regression = LogisticRegression(C=1e6).fit(log_odds[:, None], is_usable)
    rows[0] |= {"scale": regression.coef_.item(), "bias": regression.intercept_.item()}
    print_table(sys.stdout, ("source", "scripts", "usable", "auc", "scale", "bias"), rows)
