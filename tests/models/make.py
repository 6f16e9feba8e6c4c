"""Write one saved model of each kind, in today's format, with what it says.

Run this once for each new format version. The folders of earlier versions never change:
they are the files that released versions wrote, and every later one must open them.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl

import fitline
from fitline.storage.schema import VERSION

FORMULA = "log(y) ~ poly(a, 2) * g + day"
KINDS = {
    "exact": {"weights": "w"},
    "robust": {"se": "hc3", "diagnostics": True, "level": 0.9},
    "clustered": {"cluster": "k", "cv": 3},
    "descent": {"formula": "y ~ a", "solver": fitline.GradientDescent(0.01, 30, 0.5)},
    "stochastic": {"formula": "y ~ a", "solver": fitline.SGD(epochs=3)},
    "ridge": {"solver": fitline.Ridge(0.1)},
    "lasso": {"formula": "y ~ a + g", "solver": fitline.Lasso()},
    "elastic-net": {"solver": fitline.ElasticNet(0.01, 0.3, standardize=False)},
    "non-negative": {"formula": "y ~ a + w", "solver": fitline.NonNegative()},
    "learned": {"formula": "y ~ scale(a) * g + ns(w, 3) + offset(log(a)) + month(day)"},
    "chosen": {"where": "k != 2 | a > 2", "weights": "1 / w^2", "baseline": {"g": "south"}},
    "absorbed": {"formula": "y ~ a | k + g", "weights": "w", "cluster": ["k", "day"]},
    "instrumented": {"formula": "y ~ g | k | a ~ w + day", "se": "newey-west", "time": "day"},
    "huber": {"solver": fitline.Huber(), "weights": "w"},
    "quantile": {"solver": fitline.Quantile(0.3), "level": 0.9},
    "sigma": {"formula": "y ~ a + g", "sigma": "w"},
    "groups": {"formula": "y ~ a + g", "by": "k"},
    "robust-groups": {"formula": "y ~ a", "by": "g", "se": "hc1"},
}

if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{VERSION}")
    folder.mkdir()
    random, index = np.random.default_rng(1), np.arange(40)
    a, w, noise = random.uniform(1, 3, (3, 40)).round(2)
    day = pl.Series(19_700 + index).cast(pl.Date)
    columns = {"a": a, "g": np.array(["north", "south"])[index % 2], "k": index % 5, "w": w}
    table = pl.DataFrame(columns | {"day": day, "y": (a + index % 2 + noise).round(2)})
    table.write_csv(rows := folder / "rows.csv")
    joined = {}
    for kind, options in KINDS.items():
        fit = fitline.fit_groups if "by" in options else fitline.fit
        model = fit(table, **{"formula": FORMULA} | options)
        model.save(folder / f"{kind}.model.json")
        expected = {"result": model.to_dict(), "predictions": model.predict(rows).tolist()}
        (folder / f"{kind}.expected.json").write_text(json.dumps(expected) + "\n")
        if "loss" in expected["result"]:  # which can be neither updated nor merged
            joined[kind] = None
            continue
        updated, merged = model.update(pl.read_csv(rows)[5:]), fitline.merge([model, model])
        joined[kind] = {"updated": updated.to_dict(), "merged": merged.to_dict()}
    (folder / "joined.json").write_text(json.dumps(joined) + "\n")
