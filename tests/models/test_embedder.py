import math
import shutil
from types import SimpleNamespace

import pytest
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
from transformers import AutoModel, AutoTokenizer

import tiny
from sif.errors import SifError
from sif.induction.evaluation.score_table import build_score_table
from sif.induction.input_validation import MIN_TOKENS, can_read_text, skip_unreadable_scripts
from sif.induction.metrics.embeddings import add_embedding_cache, write_embeddings
from sif.induction.script import Script
from sif.induction.stages.paper.dedup import drop_repeats
from sif.models.embedder import Embedder

pytestmark = pytest.mark.usefixtures("fp32_on_the_cpu")


def compute_hidden_states(text, directory):
    inputs = AutoTokenizer.from_pretrained(directory)(text, return_tensors="pt")
    return AutoModel.from_pretrained(directory)(**inputs).last_hidden_state[0].detach()


def approximate_unit_vector(vector):
    return pytest.approx((vector / vector.norm()).numpy(), abs=1e-5)


@pytest.mark.parametrize("model_type", ["bert", "electra"])
def test_plain_encoder_uses_mean_pooling(tmp_path, model_type):
    embed = Embedder.from_directory(tiny.save_encoder(tmp_path, model_type))
    assert embed(["use the pan at home", "go"])[1] == approximate_unit_vector(
        compute_hidden_states("go", tmp_path).mean(0)
    )
    assert embed([]).shape == (0, 32)


def test_pooling_config_is_used_and_required(tmp_path):
    encoder, directory = tiny.save_encoder(tmp_path / "encoder"), tmp_path / "cls"
    modules = [Transformer(encoder), Pooling(32, "cls")]
    SentenceTransformer(modules=modules).save(str(directory), create_model_card=False)
    assert Embedder.from_directory(directory)(["go"])[0] == approximate_unit_vector(
        compute_hidden_states("go", encoder)[0]
    )
    shutil.rmtree(directory / "1_Pooling")
    with pytest.raises(SifError, match="lacks the directory 1_Pooling"):
        Embedder.from_directory(directory)


def test_unsupported_scripts_are_left_unchanged(tmp_path, caplog):
    embed = Embedder.from_directory(tiny.save_encoder(tmp_path))
    assert can_read_text(embed, "pay at the café, 5 € for 10 μg")
    scripts = [
        Script("泡茶", "1", ("烧水", "倒水")),
        Script("tea", "1", ("go", "go")),
        Script("tea", "2", ("налить воду", "налить чай")),
    ]
    keep_one_event = skip_unreadable_scripts(
        lambda supported_scripts, _model: drop_repeats(supported_scripts, max_distance=99)
    )
    repair = keep_one_event(scripts, embed)
    assert repair.scripts == [scripts[0], Script("tea", "1", ("go",)), scripts[2]]
    assert "skips 2 of 3 scripts" in caplog.text
    assert keep_one_event(scripts[:1], embed).scripts == scripts[:1]
    write_embeddings(embeddings_path := tmp_path / "vectors", scripts, embed)
    (row,) = build_score_table(
        scripts[:1], scripts, [], add_embedding_cache(embeddings_path, embed)
    )[1]
    assert math.isnan(row["coverage"])
    assert "cannot read '泡茶'" in caplog.text


def test_language_support_depends_on_vocabulary():
    tokenizer = tiny.train_tokenizer(add_special_tokens=True)
    tokenizer.add_tokens([chr(code) for code in range(0x4E00, 0x4E00 + MIN_TOKENS)])
    assert can_read_text(SimpleNamespace(tokenizer=tokenizer), "倒水")
    assert not can_read_text(SimpleNamespace(tokenizer=tokenizer), "чай")
