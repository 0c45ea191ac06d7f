"""Lookup tables and hashes of ids, against TensorFlow."""

import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from harness import litert, op_coverage, suite, targets
from harness.command import refused
from harness.tf_models import check, name_outputs, refusal
from harness.values import floats, ints
from tensorflow.python.ops import lookup_ops
from tensorflow.python.saved_model.loader_impl import parse_saved_model

raw, v1, lookup = tf.raw_ops, tf.compat.v1, tf.lookup
TARGETS = ["run", "tflite", "onnx", "stablehlo"]
LEAST, MOST = np.iinfo("int64").min, np.iinfo("int64").max
KEYS = np.int64([52, -7, 2**40 + 1, 0, MOST, LEAST])
IDS = np.int64([[52, 8, 2**40 + 1, 2**40], [LEAST, MOST, -7, 0], [1, 3, 12, 2**32 + 52]])


def save(folder, function, ids, *held):
    root = tf.Module()
    root.held = held
    root.f = tf.function(
        lambda a: name_outputs(function(a)),
        [tf.TensorSpec(ids.shape, ids.dtype, "a")],
        autograph=False,
    )
    tf.saved_model.save(root, str(folder / "model"), root.f)
    return folder / "model"


def check_model(folder, model, ids, on=TARGETS):
    """Against the model as TensorFlow loads it."""
    loaded = tf.saved_model.load(str(model))
    wanted = {
        k: y.numpy() for k, y in loaded.signatures["serving_default"](a=tf.constant(ids)).items()
    }
    graph = parse_saved_model(str(model)).meta_graphs[0].graph_def
    op_coverage.record(graph, [x.name for x in graph.node if "Call" in x.op])
    suite.check(model, [], [({"a": ids}, wanted)], folder, on)


def static(keys, values, default, **options):
    return lookup.StaticHashTable(
        lookup.KeyValueTensorInitializer(keys, values), default, **options
    )


def test_static_tables(tmp_path):
    vocabulary = lookup.KeyValueTensorInitializer(KEYS, np.arange(6))
    tables = [
        static(KEYS, np.arange(6) * 2**35, -1),
        static(KEYS, floats(6), np.nan),
        static(KEYS[:1], np.int32([1]), 0),
        static(np.int64([3, 1, 2, 0]), np.int32([5, 6, 7, 8]), 9),
        static(np.int64([12, 1, 8, 3, 8]), floats(4)[[0, 1, 2, 3, 2]], 0.0),
        lookup.experimental.MutableHashTable("int64", "int64", 4),
        static(KEYS, KEYS, 1, experimental_is_anonymous=True),
        lookup.StaticVocabularyTable(vocabulary, 5),
    ]
    narrow = static(np.int32([52, -7, 1]), np.int32([1, 2, 3]), 0)

    def model(ids):
        found = [(table.lookup(ids), table.size()) for table in tables]
        return found, narrow.lookup(tf.cast(ids, "int32")), tables[0].lookup(ids[0, 0])

    check_model(tmp_path, save(tmp_path, model, IDS, *tables, narrow), IDS)


def test_a_large_table_is_searched(tmp_path):
    keys = np.random.default_rng(0).permutation(np.arange(100_000) * 977 - 5_000_000)
    table = static(keys, np.arange(len(keys)), -1)
    ids = np.concatenate([keys[:500], keys[:500] + 1, [keys.min(), keys.max(), LEAST, MOST]])
    check_model(tmp_path, save(tmp_path, table.lookup, ids, table), ids)
    _, report = targets.convert(tmp_path / "model", "tflite", tmp_path)
    assert report["activation_bytes"] < 200 * len(ids) + 16 * len(keys)


def test_tables_in_a_checkpoint(tmp_path):
    mutable = lookup.experimental
    tables = [
        mutable.MutableHashTable("int64", "float32", -1.0),
        mutable.MutableHashTable("int64", "float32", [1.0, 2.0]),
        mutable.DenseHashTable("int64", "int64", -1, 100, 101, 16),
        mutable.DenseHashTable("int64", "float32", [1.0, 2.0], 100, 101, 16),
    ]
    for table, values in zip(
        tables, [floats(6), floats(6, 2), KEYS // 3, floats(6, 2)], strict=True
    ):
        table.insert(KEYS, values)
        table.remove(KEYS[3:4])

    def find(ids):
        return tables[1].lookup(ids), [(t.lookup(tf.reshape(ids, [-1])), t.size()) for t in tables]

    model = save(tmp_path, find, IDS, *tables)
    check_model(tmp_path, model, IDS)


def test_a_table_that_changes_is_refused(tmp_path):
    table = lookup.experimental.MutableHashTable("int64", "int64", 0)

    def count(ids):
        seen = table.lookup(ids)
        table.insert(ids, seen + 1)
        return seen

    model = save(tmp_path, count, KEYS, table)
    assert "changes its tables" in refused("convert", model, "-o", tmp_path / "out.tflite")


def from_files(folder):
    """Tables from two files of one name."""
    for name, text in [("a", "52\r\n-7\n 12\n+3"), ("b", "1,0.5,8\n3,-2e3,52\n0,1,0\nx\n")]:
        (folder / name).mkdir()
        (folder / name / "ids.txt").write_text(text)
    first, second = (str(folder / name / "ids.txt") for name in "ab")
    initializers = [
        lookup.TextFileInitializer(first, "int64", -2, "int64", -1, value_index_offset=2),
        lookup.TextFileInitializer(second, "int64", 2, "float32", 1, 3, ","),
        lookup.TextFileInitializer(second, "int64", -1, "int64", 0, 3, ","),
    ]
    return [v1.lookup.StaticHashTable(each, -1) for each in initializers]


def test_tables_from_assets_survive_saving_again(tmp_path):
    tables = [*from_files(tmp_path), static(KEYS, KEYS, 3)]
    model = save(tmp_path, lambda x: [table.lookup(x) for table in tables], IDS, *tables)
    shutil.rmtree(tmp_path / "a")
    check_model(tmp_path, model, IDS, ["run"])
    loaded = tf.saved_model.load(str(model))
    again = save(tmp_path / "again", loaded.f, IDS, loaded)
    check_model(tmp_path, again, IDS, ["run", "tflite"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n\n2\n", "line 2 of"),
        ("1\n" + "9" * 20, "where int64 should be"),
        ("7\n8\n7\n", "two values for the key 7"),
        ("", "is empty"),
        (None, "'ids.txt' is neither"),
    ],
)
def test_a_bad_asset_is_refused(tmp_path, text, message):
    table = from_files(tmp_path)[0]
    model = save(tmp_path, lambda x: (table.lookup(x), x + 1), IDS, table)
    (model / "assets/ids.txt").unlink()
    if text is not None:
        (model / "assets/ids.txt").write_text(text)
    assert message in refused("convert", model, "-o", tmp_path / "out.tflite")
    targets.convert(model, "tflite", tmp_path, "--output", "y1")


def test_an_asset_may_not_lead_out_of_the_model(tmp_path):
    table = from_files(tmp_path)[0]
    model = save(tmp_path, table.lookup, IDS, table)
    (model / "assets/ids.txt").unlink()
    (model / "assets/ids.txt").symlink_to(tmp_path / "a/ids.txt")
    assert "leads out" in refused("convert", model, "-o", tmp_path / "out.tflite")


def old_tables(ids, file):
    """Each way to fill a table by hand, and a lookup in it."""
    types, pairs = (
        {"key_dtype": "int64", "value_dtype": "int64"},
        {"keys": KEYS, "values": KEYS // 5},
    )
    for version in ("", "V2"):
        for kind, given in [
            ("InitializeTable", pairs),
            ("LookupTableImport", pairs),
            ("InitializeTableFromTextFile", {"filename": file, "key_index": -2, "value_index": -1}),
        ]:
            table = {"table_handle": getattr(raw, f"HashTable{version}")(**types)}
            v1.add_to_collection(
                "table_initializer", getattr(raw, kind + version)(**table, **given)
            )
            find = getattr(raw, f"LookupTableFind{version}")
            yield find(keys=ids, default_value=np.int64(-1), **table) + getattr(
                raw, f"LookupTableSize{version}"
            )(**table)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_tables_of_tensorflow_1(tmp_path, is_frozen):
    (tmp_path / "words.txt").write_text("12\n52\n")
    with tf.Graph().as_default() as graph, v1.Session() as session:
        ids = v1.placeholder("int64", IDS.shape, "a")
        file = tf.constant(str(tmp_path / "words.txt"))
        v1.add_to_collection("asset_filepaths", file)
        # This one counts its keys with ops.
        tables = [lookup_ops.index_table_from_tensor(KEYS, 3, dtype=tf.int64)]
        tables += [] if is_frozen else from_files(tmp_path)
        found = [*old_tables(ids, file), *(table.lookup(ids) for table in tables)]
        outputs = {name: tf.identity(y, name) for name, y in name_outputs(found).items()}
        session.run(start := v1.tables_initializer())
        wanted = session.run(outputs, {ids: IDS})
        model, flags = tmp_path / ("model.pb" if is_frozen else "model"), []
        if is_frozen:
            model.write_bytes(graph.as_graph_def().SerializeToString())
            flags = [word for name in outputs for word in ("--output", name)]
        else:
            v1.saved_model.simple_save(session, str(model), {"a": ids}, outputs, start)
    op_coverage.record(graph.as_graph_def(), [*outputs, start.name])
    suite.check(model, flags, [({"a": IDS}, wanted)], tmp_path, ["run", "tflite"])


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])
def test_keras_lookups(tmp_path, library):
    (tmp_path / "words.txt").write_text("12\n52\n-7\n")
    make, words = library.layers.IntegerLookup, [12, 52, 2**40, -7]
    layers = [
        make(vocabulary=words, mask_token=0, num_oov_indices=3),
        make(vocabulary=words, invert=True),
        make(vocabulary=words, output_mode="count"),
        make(vocabulary=words, output_mode="tf_idf", idf_weights=[0.5, 1.0, 2.0, 3.0]),
        make(vocabulary=str(tmp_path / "words.txt"), output_mode="multi_hot"),
        make(),
    ]
    layers[-1].adapt(np.int64([8, 8, 52, 1]))
    held = [layer.lookup_table for layer in layers]
    model = save(tmp_path, lambda x: [layer(x) for layer in layers], IDS, *held)
    check_model(tmp_path, model, IDS)


def every_length():
    """Ids whose text has each length from 1 to 20, and those at which it changes."""
    powers = 10 ** np.arange(19)
    some = powers + ints(19, high=2**62, dtype="int64") % powers * 7
    return np.concatenate([powers, powers - 1, -powers, some, -some, [LEAST, MOST]])


def test_hashes_of_ids(tmp_path):
    def model(ids):
        text = tf.as_string(ids)
        return (
            [tf.strings.to_hash_bucket_fast(text, count) for count in (1000, MOST)],
            tf.strings.to_hash_bucket_strong(text, 2**40 + 3, [-5, 2**62]),
            tf.strings.to_hash_bucket_fast(tf.as_string(tf.cast(ids, "int32")), 77),
        )

    check(tmp_path, model, every_length(), on=TARGETS)


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])
def test_keras_hashing(tmp_path, library):
    make = library.layers.Hashing
    layers = [make(16, mask_value=0), make(7, salt=133), make(5, 52, [1, 2], "multi_hot")]
    cross = library.layers.HashedCrossing(11)

    def model(ids):
        return [layer(ids) for layer in layers], cross((ids[:, 0], ids[:, 1]))

    check(tmp_path, model, IDS, on=["run", "tflite", "stablehlo"])
    check(tmp_path, model, IDS, shapes={"a": [None, 4]}, also=[[IDS[:1]]], on=["tflite"])
    assert "CUSTOM" not in litert.operators(targets.paths("tflite", tmp_path)[0])


def test_padded_text_is_not_taken_for_plain(tmp_path):
    def model(ids):
        return tf.strings.to_hash_bucket_fast(tf.as_string(ids, width=4), 9)

    assert "only the text of integers" in refusal(tmp_path, model, IDS)
