"""Folders that transformers saved, with transformers as the oracle."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import PASSAGE, python

import pyseg
from pyseg.cli import main
from pyseg.decode import viterbi
from pyseg.models import open_model
from pyseg.models.storage import read_tensors, write_tensors
from pyseg.text.tags import SCHEMES
from pyseg_kernels import cpu

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TOKENS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "##學", "\u2028", "会", *sorted(set(PASSAGE))]
MARK_LABELS = {
    "O": "",
    "B-,": "，",
    "B-.": "。",
    "B-?": "？",
    "B-!": "！",
    "B-\\": "、",
    "：": "：",
    "B-；": "；",
}


def save(folder, kind="BertForTokenClassification", labels=MARK_LABELS, **options):
    torch.manual_seed(0)
    model_class = getattr(transformers, kind)
    sizes = {
        "hidden_size": 24,
        "num_hidden_layers": 2,
        "num_attention_heads": 3,
        "intermediate_size": 37,
    }
    config = model_class.config_class(
        vocab_size=len(TOKENS) + 2,
        max_position_embeddings=40,
        id2label=dict(enumerate(labels)),
        **sizes,
        **options,
    )
    model = model_class(config).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.add_(0.3 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_bytes("\n".join([*TOKENS, ""]).encode())
    return model


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("family", ["Bert", "Roberta"])
def test_logits_agree(tmp_path, family, backend, rng):
    theirs = save(tmp_path, f"{family}ForTokenClassification")
    ids = rng.integers(2, len(TOKENS), size=(3, 38))
    ours = pyseg.load(tmp_path, backend=backend, precision="fp32")
    np.testing.assert_allclose(ours.logits(ids), theirs(torch.tensor(ids)).logits, atol=1e-4)


@pytest.mark.parametrize("labels", [MARK_LABELS, {"B": "。", "O": ""}])
def test_labels_become_marks_after_their_characters(tmp_path, labels):
    theirs = save(tmp_path, labels=labels)
    ids = [TOKENS.index(token) for token in ["[CLS]", *PASSAGE, "[SEP]"]]
    best = theirs(torch.tensor([ids])).logits[0, 1:-1].argmax(1).tolist()
    expected = "".join(
        character + list(labels.values())[k] for character, k in zip(PASSAGE, best, strict=True)
    )
    assert pyseg.load(tmp_path, precision="fp32").punctuate(PASSAGE) == expected
    assert len(pyseg.load(tmp_path).predict(PASSAGE * 30)) == 30 * len(PASSAGE)


def test_quotes_among_the_labels_count_as_no_mark(tmp_path):
    save(tmp_path, labels=["O", "《", "。」", "："])
    assert open_model(tmp_path).labels == ["", "", "。", "："]


def test_a_form_outside_the_vocabulary_borrows_a_relative(tmp_path):
    save(tmp_path)
    ids = open_model(tmp_path).vocabulary.encode("學学㑹龘")
    assert [TOKENS[i] for i in ids] == ["學", "學", "会", "[UNK]"]


def test_a_tokenizer_saved_without_vocab_txt_gives_the_same_vocabulary(tmp_path):
    save(tmp_path)
    expected = open_model(tmp_path).vocabulary
    (tmp_path / "vocab.txt").unlink()
    with pytest.raises(pyseg.PysegError, match=r"no vocab\.txt or tokenizer\.json"):
        open_model(tmp_path)

    tokenizer = transformers.BertTokenizer(vocab={token: i for i, token in enumerate(TOKENS)})
    tokenizer.save_pretrained(tmp_path)
    assert not (tmp_path / "vocab.txt").exists()
    assert open_model(tmp_path).vocabulary == expected

    (tmp_path / "tokenizer.json").write_text('{"model": {"vocab": [["a", -1.5]]}}')
    with pytest.raises(pyseg.PysegError, match="not a WordPiece tokenizer"):
        open_model(tmp_path)


def test_sharded_weights(tmp_path, rng):
    theirs = save(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    theirs.save_pretrained(tmp_path, max_shard_size="10KB")
    shards = sorted(tmp_path.glob("model-*.safetensors"))
    assert len(shards) > 1
    ids = rng.integers(2, len(TOKENS), size=(2, 9))
    ours = pyseg.load(tmp_path, backend="numpy", precision="fp32")
    np.testing.assert_allclose(ours.logits(ids), theirs(torch.tensor(ids)).logits, atol=1e-4)
    shards[1].unlink()
    with pytest.raises(pyseg.PysegError, match=f"{shards[1].name} is missing"):
        open_model(tmp_path)


def test_a_segmenter_with_six_tags_gives_its_best_legal_path(tmp_path):
    labels = ["B", "M", "E", "E2", "E3", "S"]
    theirs = save(tmp_path, labels=labels)
    ids = [TOKENS.index(token) for token in ["[CLS]", *PASSAGE, "[SEP]"]]
    # Centre the random logits, or one tag would win everywhere.
    theirs.classifier.bias -= theirs(torch.tensor([ids])).logits[0].mean(0)
    theirs.save_pretrained(tmp_path)
    logits = theirs(torch.tensor([ids])).logits[0, 1:-1].numpy()
    scheme = SCHEMES["six"]
    emissions = logits[:, [labels.index(tag) for tag in scheme.tags]]
    ours = pyseg.load(tmp_path, backend="numpy", precision="fp32")
    np.testing.assert_allclose(ours.logits([ids])[0, 1:-1], emissions, atol=1e-4)

    path, _ = viterbi(
        emissions,
        np.where(scheme.allowed, 0, -np.inf),
        start=np.where(scheme.opens, 0, -np.inf),
        end=np.where(scheme.closes, 0, -np.inf),
    )
    breaks = [gap.offset for gap in ours.predict(PASSAGE) if gap.mark]
    assert len(breaks) > 1
    assert breaks == (np.flatnonzero(scheme.closes[path]) + 1).tolist()


def test_a_crf_is_never_dropped_in_silence(tmp_path, capsys):
    save(tmp_path)
    weights, metadata = read_tensors(tmp_path / "model.safetensors")
    weights["crf.transitions"] = np.ones((len(MARK_LABELS), len(MARK_LABELS)), np.float32)
    write_tensors(tmp_path / "model.safetensors", weights, metadata)
    with pytest.raises(pyseg.PysegError, match=r"cannot apply \(crf\.\*\).*--init"):
        pyseg.load(tmp_path)
    open_model(tmp_path, for_training=True)
    assert "leaving out crf.*" in capsys.readouterr().err


def test_import_needs_no_framework(tmp_path):
    save(tmp_path)
    script = (
        "import pyseg, sys; pyseg.load(sys.argv[1]).logits([[1]]); print('torch' in sys.modules)"
    )
    assert python("-c", script, tmp_path).stdout.strip() == b"False"


@pytest.mark.parametrize("recipe", [[], ["--recipe", "bert-crf"], ["--recipe", "bert-pretrain"]])
@pytest.mark.parametrize("kind", ["BertForMaskedLM", "RobertaModel"])
def test_an_encoder_can_be_fine_tuned(tmp_path, kind, recipe):
    save(tmp_path / "encoder", kind, labels=["LABEL_0", "LABEL_1"])
    with pytest.raises(pyseg.PysegError, match=r"not a punctuator.*--init"):
        pyseg.load(tmp_path / "encoder")
    folders = ["--init", str(tmp_path / "encoder"), "--out", str(tmp_path / "m")]
    assert main(["train", *folders, "--steps", "5", *recipe]) == 0
    before = open_model(tmp_path / "encoder", for_training=True).weights
    after = open_model(tmp_path / "m").weights
    name = "encoder.blocks.0.feed_forward.up.weight"
    assert 0 < np.abs(after[name] - before[name]).max() < 0.01


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "gpt2"}, "model_type 'gpt2'"),
        ({"hidden_act": "relu"}, "hidden_act 'relu'"),
        ({"intermediate_size": 5}, "does not match config.json"),
        ({"num_hidden_layers": 3}, "lacks 'encoder.layer.2"),
        ({"id2label": {"0": "O", "1": "B-PER"}}, "not a punctuator"),
    ],
)
def test_other_models_are_refused(tmp_path, change, message):
    save(tmp_path)
    (tmp_path / "config.json").write_text(
        json.dumps(json.loads((tmp_path / "config.json").read_bytes()) | change)
    )
    with pytest.raises(pyseg.PysegError, match=message):
        pyseg.load(tmp_path)


@pytest.mark.skipif(
    "PYSEG_BERT" not in os.environ,
    reason="set PYSEG_BERT to a copy of google-bert/bert-base-chinese",
)
def test_bert_base_chinese(tmp_path):
    folder = Path(os.environ["PYSEG_BERT"])
    theirs = transformers.BertForTokenClassification.from_pretrained(
        folder, id2label=dict(enumerate(MARK_LABELS))
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer([PASSAGE * 3], return_tensors="pt")["input_ids"]
    expected = theirs.eval().requires_grad_(False)(ids, output_hidden_states=True)
    encoder = open_model(folder, for_training=True).frozen(cpu, "fp32").encoder
    np.testing.assert_allclose(
        encoder(ids[0].numpy(), np.array(ids.shape[1:]))[0],
        expected.hidden_states[-1][0],
        atol=1e-3,
    )
    theirs.save_pretrained(tmp_path)
    shutil.copy(folder / "vocab.txt", tmp_path)
    for backend in ("numpy", "numba"):
        logits = pyseg.load(tmp_path, backend=backend, precision="fp32").logits(ids)
        print(backend, np.abs(logits - expected.logits.numpy()).max())
        np.testing.assert_allclose(logits, expected.logits, atol=1e-3)
