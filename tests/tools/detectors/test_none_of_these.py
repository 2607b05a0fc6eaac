"""A model turns away what is unlike its labels. Version 1 models, which cannot, are still read."""

import json
from pathlib import Path

import pytest

from earbit_hil import sounds
from earbit_tools.listening.classifying import classify, read_model
from earbit_tools.training.index import read_index
from earbit_tools.training.training import prepare, train
from support.sound import barks, engine_model, noise, tone, write_corpus, write_wav

each_method = pytest.mark.parametrize("method", ["svm", "knn", "gmm"])
# The last Earbit that wrote version 1 trained these on `write_corpus`, with 12 prototypes, and gave
# these probabilities of dog, engine and hiss.
VERSION_1 = Path(__file__).with_name("version1")
VERSION_1_ANSWERS = {
    "svm": [[0.0001, 0.5071, 0.4929], [0.0832, 0.9168, 0.0]],
    "knn": [[0.0, 0.2577, 0.7423], [0.0, 1.0, 0.0]],
    "gmm": [[0.0, 0.9929, 0.0071], [0.2058, 0.7942, 0.0]],
}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return prepare(read_index(write_corpus(tmp_path_factory.mktemp("corpus"))), 1000)[0]


def records(folder, model, *waves):
    files = [write_wav(folder / f"{n}.wav", wave) for n, wave in enumerate(waves)]
    return list(classify(read_model(model), files))


@each_method
@pytest.mark.parametrize("has_none_class", [True, False])
def test_a_class_that_was_left_out_is_none_of_these(tmp_path, examples, method, has_none_class):
    """Without the made-up sounds, a label's reach alone must turn the dog away."""
    kept = {"engine", "hiss", None} if has_none_class else {"engine", "hiss"}
    trained = train([e for e in examples if e.clip.label in kept], method, 48, 1000, [])
    (tmp_path / "m").write_bytes(trained.model)
    dog, engine = records(tmp_path, tmp_path / "m", 2000 * barks(2, 9), 500 * sounds.engine(9, 2))
    assert dog["label"] is None
    assert dog["none_of_these"] > 0.9
    assert engine["label"] == "engine"


def test_the_confusion_matrix_counts_clips_that_were_turned_away(examples):
    """No model that judges fold 0 has heard a dog."""
    some = [e for e in examples if (e.clip.label, e.clip.fold) != ("dog", "1")]
    trained = train(some, "svm", 48, 1000, [])
    assert trained.confusion["dog", None] == 2
    assert [trained.right(label) for label in ("dog", "engine", "hiss")] == [0, 4, 4]


def test_classify_says_why_a_file_has_no_label(cli, tmp_path):
    (tmp_path / "m").write_bytes(engine_model())
    whistle = write_wav(tmp_path / "whistle.wav", tone(2, 3000) + noise(2, 30))
    silence = write_wav(tmp_path / "silence.wav", noise(1, 0))
    result = cli("classify", tmp_path / "m", whistle, silence, "--format", "jsonl")
    assert [json.loads(line)["label"] for line in result.stdout.splitlines()] == [None, None]
    assert "whistle.wav is none of these: dog, engine, hiss" in result.stderr
    assert "silence.wav holds only silence" in result.stderr


@each_method
def test_a_version_1_model_gives_the_probabilities_that_it_gave(tmp_path, method):
    model, engine = VERSION_1 / f"{method}.model", sounds.engine(9, 2)
    assert model.read_bytes().startswith(b"earbit-model 1\n")
    found = records(
        tmp_path, model, 600 * engine + noise(2, 600, 9), 1000 * barks(2, 9) + 100 * engine
    )
    assert [list(record["probabilities"].values()) for record in found] == VERSION_1_ANSWERS[method]
