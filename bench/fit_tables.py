"""Measures `fascicle fit` on real tables, beside scikit-learn's HistGradientBoosting and CatBoost at their defaults.

usage: fit_tables.py FASCICLE FOLDER [boosting] [catboost]

FOLDER has TABLES.tsv, with the columns name, header (yes or no), target and task (classes or values), and NAME.csv.gz
for each table. Every fifth row is for testing. All run on one thread, and the times are the processor's.
"""

import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def loss_of(predicted: pd.DataFrame, truth: pd.Series, classes: bool) -> float:
    """The log-loss from a column of probabilities for each class, or the RMSE from the first column."""
    if not classes:
        return float(np.sqrt(np.mean((predicted.iloc[:, 0].to_numpy() - truth.to_numpy()) ** 2)))
    columns = predicted.columns.astype(str).get_indexer(truth.astype(str))
    return float(-np.log(np.maximum(predicted.to_numpy()[np.arange(len(truth)), columns], 1e-7)).mean())


def measure_fit(program: str, table: Any, lines: list[str], truth: pd.Series) -> dict[str, float]:
    classes = table.task == "classes"
    header = lines[: table.header == "yes"]
    rows = lines[len(header) :]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.csv").write_text("\n".join(header + [row for i, row in enumerate(rows) if i % 5 != 4]))
        Path(folder, "test.csv").write_text("\n".join(header + rows[4::5]))

        def command(*words: str) -> str:
            return subprocess.check_output(
                [program, *words, "-q", "--device", "cpu", "--threads", "1"], cwd=folder, text=True
            )

        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        told = json.loads(
            command(
                "fit", "train.csv", "-o", "m.safetensors", "--json", "--target", table.target, *["--classes"] * classes
            )
        )
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        command("run", "m.safetensors", "test.csv", "-o", "out.csv", *([] if classes else ["--interval", "0.9"]))
        predicted = pd.read_csv(Path(folder, "out.csv")).drop(columns="class", errors="ignore")
    found = {"loss": loss_of(predicted, truth, classes), "out of fold": told["log_loss" if classes else "rmse"]}
    if not classes:
        found["coverage"] = truth.between(predicted["low"].to_numpy(), predicted["high"].to_numpy()).mean()
    return found | {"instances": told["instances"], "seconds": seconds}


def measure_peer(name: str, x: pd.DataFrame, y: pd.Series, tested: Any, classes: bool) -> dict[str, float]:
    from threadpoolctl import threadpool_limits

    kind = "Classifier" if classes else "Regressor"
    words = list(x.select_dtypes(exclude="number"))
    x = x.assign(**{column: x[column].fillna("") for column in words})
    if name == "catboost":
        import catboost

        model = getattr(catboost, f"CatBoost{kind}")(
            cat_features=words, thread_count=1, verbose=0, allow_writing_files=False
        )
    else:
        from sklearn import ensemble

        model = getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=1)
        x = pd.get_dummies(x, columns=words)
    start = time.process_time()
    with threadpool_limits(1):
        model.fit(x[~tested], y[~tested])
    seconds = time.process_time() - start
    predicted = (
        pd.DataFrame(model.predict_proba(x[tested]), columns=model.classes_)
        if classes
        else pd.DataFrame(model.predict(x[tested]))
    )
    return {name: loss_of(predicted, y[tested], classes), f"{name} seconds": seconds}


def main(program: str, folder: Path, peers: list[str]) -> None:
    results = {}
    for table in pd.read_csv(folder / "TABLES.tsv", sep="\t", dtype=str).itertuples():
        file = folder / f"{table.name}.csv.gz"
        frame = pd.read_csv(file, header=0 if table.header == "yes" else None, na_values="?", skipinitialspace=True)
        if table.header == "no":
            frame.columns = [str(number + 1) for number in frame.columns]
        x, y = frame.drop(columns=table.target), frame[table.target]
        tested = np.arange(len(frame)) % 5 == 4
        lines = [line for line in gzip.decompress(file.read_bytes()).decode().splitlines() if line.strip()]
        results[table.name] = measure_fit(program, table, lines, y[tested])
        for peer in peers:
            results[table.name] |= measure_peer(peer, x, y, tested, table.task == "classes")
    report = pd.DataFrame(results).T
    print(report.to_string(float_format="{:.5g}".format))
    print(report.filter(like="seconds").sum().to_string(float_format="{:.1f}".format))
    for peer in peers:
        print(f"geometric mean of the loss against {peer}: {np.exp(np.log(report['loss'] / report[peer]).mean()):.3f}")


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()), Path(sys.argv[2]), sys.argv[3:])
