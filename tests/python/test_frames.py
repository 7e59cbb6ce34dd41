import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fascicle as f

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def by_pandas(frame):
    """The encoding, from pandas alone."""
    parts = []
    for column in (frame[name] for name in frame.columns):
        if column.dtype.kind in "biuf":
            numbers = column.astype(float)
            parts.append(numbers.fillna(numbers.median()))
        else:
            parts += [column.isin([word]) for word in sorted(column.dropna().unique(), key=str.lower)]
        if column.isna().any():
            parts.append(column.isna())
    return np.column_stack(parts).astype(np.float32)


@pytest.fixture
def plots(random):
    rows = 40
    return pd.DataFrame(
        {
            "plot size": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
            "soil": random.choice(np.array(["clay", "Sandy loam", "peat", None]), rows),
            "slope": pd.Categorical(random.choice(["flat", "steep"], rows)),
            "fenced": random.random(rows) < 0.5,
            "wells": pd.array(random.choice(np.array([0, 1, 4, None]), rows), dtype="Int64"),
            "drained": pd.array(random.choice(np.array([True, False, None]), rows), dtype="boolean"),
            "grade": random.choice(["fail", "pass", "merit"], rows),
        }
    )


def batch_for(table, **options):
    info = f.DataReader(table, **options).info
    network = f.mlp([info.widths.inputs, 3, info.widths.outputs])
    network.columns = info.columns
    return f.Batch(network, instances=2, device="cpu")


def test_a_frame_and_its_file_are_encoded_as_pandas_would(plots, tmp_path):
    expected = by_pandas(plots.drop(columns="grade"))
    plots.insert(0, "sold", pd.date_range("2031-01-01", periods=len(plots), freq="7h"))
    plots.insert(0, "plot_id", 10**12 + np.arange(len(plots)))
    plots.to_csv(tmp_path / "plots.csv")
    for table in plots, tmp_path / "plots.csv":
        with pytest.warns(UserWarning, match='"sold" holds dates'):
            data = f.read_data(table)
        assert_allclose(data.inputs, expected, rtol=1e-6)
        assert_array_equal(data.targets, pd.get_dummies(plots["grade"]))
    assert f.read_data(plots[["wells", "soil"]], inputs_only=True).inputs.shape == (40, 6)
    assert f.DataReader(plots.astype({"wells": "category"})).info.columns.encodings[4].categories == ["0", "1", "4"]


def test_a_saved_model_takes_raw_rows_in_any_order(plots, tmp_path):
    batch = batch_for(plots)
    x, t = by_pandas(plots.drop(columns="grade")), pd.get_dummies(plots["grade"]).to_numpy()
    batch.save(tmp_path / "m.safetensors")
    for same in f.load(tmp_path / "m.safetensors", device="cpu"), pickle.loads(pickle.dumps(batch)):
        assert_allclose(same.run(plots[plots.columns[::-1]]), batch.run(x), rtol=1e-5)
    assert_allclose(batch.run(plots.iloc[3]), batch.run(x[3]), rtol=1e-5)
    assert_allclose(batch.step(plots[:2]), batch.step(x[:2]), rtol=1e-5)
    for labels in plots["grade"], plots[["grade"]], plots, list(plots["grade"]), t:
        assert_allclose(batch.loss(plots, labels), batch.loss(x, t), rtol=1e-5)
    with pytest.warns(UserWarning, match="5 rows with no target"):
        assert_allclose(batch.loss(plots, plots["grade"].where(plots.index >= 5)), batch.loss(x[5:], t[5:]), rtol=1e-5)
    before = batch.loss(x, t)
    assert (f.train(batch, plots, plots["grade"], epochs=20).mse < before).all()

    with pytest.warns(UserWarning, match='"chalk"') as heard:
        batch.run(plots.assign(soil="chalk"))
    assert heard[0].filename == __file__
    with pytest.raises(f.Error, match='no column "soil"'):
        batch.run(plots.drop(columns="soil"))
    with pytest.raises(f.Error, match='no class "top"'):
        batch.loss(plots, ["top"] * len(plots))


def test_a_series_is_cut_into_windows():
    series = pd.DataFrame({"visits": np.arange(8.0) ** 2})
    batch = batch_for(series, columns=f.Columns(lags=3))
    windows = np.lib.stride_tricks.sliding_window_view(series["visits"], 3)
    assert_array_equal(batch.run(series), batch.run(windows))
    assert_array_equal(batch.run(pd.DataFrame(windows)), batch.run(windows))
    assert_array_equal(batch.loss(series, series["visits"]), batch.loss(windows[:-1], series["visits"][3:].to_numpy()))


def test_a_network_without_an_encoding_takes_numbers_and_booleans():
    network = f.mlp([2, 1], activation="linear").with_parameters([1, 2, 0])
    frame = pd.DataFrame({"flow": [True], "depth": [1.5]})
    assert f.Batch(network).run(frame).item() == 4
    with pytest.raises(TypeError, match="no encoding"):
        f.Batch(network).run(frame.assign(flow="fast"))
    network.columns = f.Columns(inputs=["depth", "flow"], targets=["y"])
    assert f.Batch(network).run(frame).item() == 3.5
    with pytest.warns(UserWarning, match="in their order"):
        assert f.Batch(network).run(frame.set_axis(["a", "b"], axis=1)).item() == 4


def test_numpy_archives_and_stacks_of_images(random, tmp_path):
    x, y = random.normal(size=(3000, 2, 3, 2)).astype(np.float32), random.normal(size=3000).astype(np.float32)
    np.savez(tmp_path / "one.npz", np.asfortranarray(x))
    np.savez_compressed(tmp_path / "two.npz", x=x, y=y)
    assert_array_equal(f.read_data(tmp_path / "one.npz", inputs_only=True).inputs, x.reshape(-1, 12))
    data = f.read_data(tmp_path / "two.npz/x", target_file=tmp_path / "two.npz/y")
    assert_array_equal(data.inputs, x.reshape(-1, 12))
    assert_array_equal(data.targets[:, 0], y)

    damaged = bytearray((tmp_path / "one.npz").read_bytes())
    damaged[5000] ^= 1
    (tmp_path / "damaged.npz").write_bytes(damaged)
    (tmp_path / "text.npz").write_text("1,2")
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", bytes(10**7))
    problems = {"two.npz": '"x", "y"', "two.npz/z": 'no array "z"', "damaged.npz": "damaged", "text.npz": "not a .npz"}
    for name, problem in (problems | {"bomb.npz": "250 times"}).items():
        with pytest.raises(f.Error, match=problem):
            f.read_data(tmp_path / name, inputs_only=True)
    with pytest.raises(f.Error, match="--target-file"):
        f.read_data(tmp_path / "one.npz")


def test_public_tables_are_read_as_pandas_reads_them():
    folder = Path(os.environ.get("FASCICLE_TEST_DATA", ""), "data/tables")
    if not folder.is_dir():
        pytest.skip("FASCICLE_TEST_DATA names no folder with tables")
    for table in pd.read_csv(folder / "TABLES.tsv", sep="\t", dtype=str).itertuples():
        file, named = folder / f"{table.name}.csv.gz", table.header == "yes"
        frame = pd.read_csv(file, header=0 if named else None, na_values="?", skipinitialspace=True)
        target = table.target if named else int(table.target) - 1
        y = pd.get_dummies(frame[target]) if table.task == "classes" else frame[[target]]
        for source in file, frame:
            data = f.read_data(source, targets=table.target, classes=table.task == "classes")
            assert_allclose(data.inputs, by_pandas(frame.drop(columns=target)), rtol=1e-6, err_msg=table.name)
            assert_allclose(data.targets, y.astype(float), rtol=1e-6, err_msg=table.name)
