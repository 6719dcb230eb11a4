"""Model folders: whole ones open, and damaged ones are named."""

import json
from dataclasses import replace

import numpy as np
import pytest
from conftest import PASSAGE, STORED

import pyseg
from pyseg.models import open_model
from pyseg.models.storage import FORMAT_VERSION, checksum, save_model
from pyseg_kernels import reference


def edit(folder, change):
    description = json.loads((folder / "model.json").read_bytes())
    change(description)
    (folder / "model.json").write_text(json.dumps(description))


def test_a_saved_model_comes_back_whole(erratic_model, model_folder):
    model = open_model(model_folder)
    assert replace(model, weights={}) == replace(erratic_model, weights={})
    np.testing.assert_equal(model.weights, dict(erratic_model.weights))


def test_a_compact_model_is_small_and_close(erratic_model, model_folder, tmp_path):
    save_model(erratic_model, tmp_path / "small", compact=True)
    full, small = (
        (folder / "model.safetensors").stat().st_size
        for folder in (model_folder, tmp_path / "small")
    )
    assert small < full / 3
    for name, value in open_model(tmp_path / "small").weights.items():
        # Half a level, where the sum of two rows may have doubled the scale.
        np.testing.assert_allclose(
            value, erratic_model.weights[name], rtol=0, atol=np.abs(value).max() / 125
        )


def test_int8_inference_does_not_round_a_compact_matrix_again(erratic_model, tmp_path):
    save_model(erratic_model, tmp_path, compact=True)
    name = "encoder.blocks.0.attention.qkv.weight"
    from_compact = reference.pack(open_model(tmp_path).weights[name], "int8")
    from_full = reference.pack(erratic_model.weights[name], "int8")
    np.testing.assert_array_equal(from_compact.levels, from_full.levels)


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: "-".join(folder.parts[-2:]))
def test_a_model_stored_in_any_format_gives_what_it_gave(stored):
    expected = json.loads((stored / "expected.json").read_bytes())
    gaps = pyseg.load(stored, precision="fp32").predict(PASSAGE)
    np.testing.assert_allclose([gap.probability for gap in gaps], expected, atol=1e-4)


@pytest.mark.parametrize("name", ["model.json", "model.safetensors"])
@pytest.mark.parametrize("share", [0, 0.01, 0.99])
def test_a_truncated_file_is_named(model_folder, name, share):
    data = (model_folder / name).read_bytes()
    (model_folder / name).write_bytes(data[: int(share * len(data))])
    with pytest.raises(pyseg.PysegError, match=f"{name} is truncated"):
        pyseg.load(model_folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda d: d.update(format_version=FORMAT_VERSION + 1),
            "model.json has format .* upgrade pyseg",
        ),
        (lambda d: d.pop("format_version"), "model.json has no pyseg format version"),
        (lambda d: d.pop("config"), "model.json does not describe a model"),
        (lambda d: d.update(threshold=50), "model.json does not describe a model"),
        (lambda d: d.update(window=float("inf")), "model.json does not describe a model"),
        (lambda d: d.update(window=10_000), "model.json does not describe a model"),
        (lambda d: d["config"].update(heads=4), "model.safetensors does not belong"),
        (lambda d: d["vocabulary"]["forms"].reverse(), "model.safetensors does not belong"),
    ],
)
def test_a_newer_or_mismatched_description_is_named(model_folder, change, message):
    edit(model_folder, change)
    with pytest.raises(pyseg.PysegError, match=message):
        pyseg.load(model_folder)


def test_a_tensor_of_the_wrong_shape_is_named(erratic_model, tmp_path):
    save_model(
        replace(erratic_model, weights=erratic_model.weights | {"head.bias": np.zeros(3, "f")}),
        tmp_path,
    )
    with pytest.raises(pyseg.PysegError, match=r"head.bias should be \(27,\), but is \(3,\)"):
        pyseg.load(tmp_path)


def test_weights_that_are_not_numbers_are_refused(erratic_model, tmp_path):
    weights = erratic_model.weights | {"head.bias": np.full(27, np.nan, "f")}
    save_model(replace(erratic_model, weights=weights), tmp_path)
    with pytest.raises(pyseg.PysegError, match=r"model\.safetensors has weights that are NaN"):
        pyseg.load(tmp_path)


def test_missing_files_are_named(model_folder):
    (model_folder / "model.safetensors").unlink()
    with pytest.raises(pyseg.PysegError, match=r"model\.safetensors is missing"):
        pyseg.load(model_folder)
    with pytest.raises(pyseg.PysegError, match="nowhere is not a model"):
        pyseg.load("nowhere")


def test_a_checksum_covers_the_partner(erratic_model):
    other = replace(
        erratic_model, weights={name: x + 1 for name, x in erratic_model.weights.items()}
    )
    assert (
        len({checksum(replace(erratic_model, partner=m)) for m in (None, erratic_model, other)})
        == 3
    )
