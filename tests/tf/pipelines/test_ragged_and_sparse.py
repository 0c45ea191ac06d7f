"""Ragged and sparse tensors, against TensorFlow. The sizes of most results depend on the data."""

import numpy as np
import tensorflow as tf
from harness import tf_models
from harness.values import floats, ints

raw = tf.raw_ops
DYNAMIC = ["run", "tflite", "onnx"]


def parts(x):
    return tf.nest.flatten(x, expand_composites=True)


def check(folder, function, *samples):
    """The sizes in which the samples differ are unknown."""
    tf_models.check_sizes(folder, lambda *xs: parts(function(*xs)), *samples, on=DYNAMIC)


def check_static(folder, function, *samples):
    on = [*DYNAMIC, "stablehlo"]
    tf_models.check(folder, lambda *xs: parts(function(*xs)), *samples[0], also=samples[1:], on=on)


def ragged(values, *splits):
    return tf.RaggedTensor.from_nested_row_splits(values, splits, validate=False)


NESTED = [
    [floats(7, 2), np.int64([0, 2, 2, 5]), np.int64([0, 0, 3, 4, 7, 7])],
    [floats(0, 2), np.int64([0, 0, 0, 1]), np.int64([0, 0])],
    [floats(1, 2), np.int64([0, 1, 2, 2, 2]), np.int64([0, 1, 1])],
]


def test_ranges(tmp_path):
    def model(starts, limits, steps):
        real = [tf.cast(x, "float32") / 4 for x in (starts, limits, steps)]
        return (
            tf.ragged.range(limits),
            tf.ragged.range(starts, limits, steps, row_splits_dtype="int32"),
            tf.ragged.range(*real),
            tf.ragged.range(*(tf.cast(x, "int64") for x in (5, limits, -2))),
        )

    samples = [[0, 5, 3, 9], [7, 5, -4, 1], [3, 1, -2, 2]], [[2], [0], [1]], [[], [], []]
    check(tmp_path, model, *(list(np.int32(sample)) for sample in samples))


def test_gathering_rows(tmp_path):
    def model(values, outer, inner):
        x = ragged(values, outer, inner)
        return (
            tf.gather(x, [2, 0, 1, 2]),
            tf.gather(x, [[1, 1], [2, 0]]),
            tf.gather(x, 2),
            x[:, 1:],
            x[::2, :, :1],
        )

    check(tmp_path, model, *NESTED)


def test_padding_rows(tmp_path):
    def model(values, outer, inner):
        x = ragged(values, outer, inner)
        by_ids = tf.RaggedTensor.from_nested_value_rowids(
            values, x.nested_value_rowids(), [x.nrows(), x.values.nrows()], validate=False
        )
        return (
            x.to_tensor(),
            x.to_tensor([7.0, 8.0], shape=[5, None, 2, 2]),
            by_ids.to_tensor(-1.0),
            by_ids.to_tensor(shape=[2, 2, 4, 2]),
            x.to_sparse(),
            tf.reduce_mean(x, 2),
            tf.concat([x, x], 1),
        )

    check(tmp_path, model, *NESTED)


def test_rows_padded_to_a_fixed_shape_are_static(tmp_path):
    def model(values, outer, inner):
        return ragged(values, outer, inner).to_tensor(np.nan, shape=[4, 2, 3, 2])

    check_static(
        tmp_path,
        model,
        NESTED[0],
        [floats(7, 2), np.int64([0, 0, 0, 5]), np.int64([0, 7, 7, 7, 7, 7])],
    )


def test_counting_ids(tmp_path):
    def model(ids, splits, weights):
        x, w = ragged(ids, splits), ragged(weights, splits)
        s, t = x.to_sparse(), w.to_sparse()
        count = tf.sparse.bincount
        return (
            [tf.math.bincount(y, z, 5, 5, axis=-1) for y, z in [(x, w), (x, None), (s, t)]],
            [tf.math.bincount(y, minlength=3, axis=-1, binary_output=True) for y in (x, s)],
            count(x, w, axis=-1, maxlength=4),
            count(s, axis=-1, minlength=20),
            count(x.to_tensor(1), axis=-1, binary_output=True),
            count(ids, weights),
        )

    samples = ([3, 0, 3, 9, 1, 1], [0, 3, 3, 6]), ([2], [0, 0, 1])
    check(tmp_path, model, *([np.int64(a), np.int64(b), floats(len(a))] for a, b in samples))


def entries(count, shape=(4, 3, 5), seed=0, ordered=True):
    places = np.random.default_rng(seed).permutation(np.prod(shape))[:count]
    indices = np.stack(np.unravel_index(np.sort(places) if ordered else places, shape), 1)
    return [indices.astype("int64"), floats(count, seed=seed)]


def sparse(indices, values, shape=(4, 3, 5)):
    return tf.SparseTensor(indices, values, shape)


def test_ops_that_keep_their_sizes(tmp_path):
    def model(indices, values, dense):
        x = sparse(indices, values)
        given = {"sp_indices": indices, "sp_values": values, "sp_shape": x.dense_shape}
        return (
            tf.sparse.reorder(x),
            tf.sparse.reorder(sparse(indices, values, (2**40, 2**10, 2**10))),
            tf.sparse.transpose(x, [2, 0, 1]),
            tf.sparse.softmax(x * 30.0),
            [tf.sparse.reduce_sum(x, axes) for axes in (None, 1, [0, -1], [])],
            [tf.sparse.reduce_max(x, axes, keepdims=True) for axes in (None, 2)],
            x * dense,
            x / dense[0],
            raw.SparseDenseCwiseAdd(dense=dense[None], **given),
            tf.sparse.concat(1, [x, x * 2.0]),
        )

    check_static(
        tmp_path, model, *([*entries(14, seed=i, ordered=False), floats(3, 1)] for i in (0, 1))
    )


PAIRS = [
    [*entries(25), *entries(20, seed=1)],
    [*entries(0), *entries(3, seed=1)],
    [*entries(0), *entries(0)],
]


def test_pairs_of_sparse_tensors(tmp_path):
    def model(*arrays):
        a, b = sparse(*arrays[:2]), sparse(*arrays[2:])
        some = tf.sparse.add(a, b, 0.8)
        return (
            tf.sparse.add(a, b),
            some,
            raw.SparseAddGrad(
                backprop_val_grad=some.values,
                a_indices=a.indices,
                b_indices=b.indices,
                sum_indices=some.indices,
            ),
            tf.sparse.maximum(a, b),
            tf.sparse.minimum(a, b),
            tf.sparse.concat(-1, [a, b]),
        )

    check(tmp_path, model, *PAIRS)


def test_a_sum_of_two_entries_is_dropped_if_it_is_nan(tmp_path):
    def model(a, b):
        return tf.sparse.add(
            tf.SparseTensor([[0], [1], [3]], a, [4]), tf.SparseTensor([[1], [3]], b, [4])
        )

    check_static(tmp_path, model, [np.float32([np.nan, np.nan, 1]), np.float32([1, -1])])


def test_parts_of_a_sparse_tensor(tmp_path):
    def model(indices, values):
        x = sparse(indices, values)
        part = tf.sparse.slice(x, [1, 0, 2], [2, 9, 2])
        return (
            part,
            raw.SparseSliceGrad(
                backprop_val_grad=part.values,
                input_indices=indices,
                input_start=[1, 0, 2],
                output_indices=part.indices,
            ),
            tf.sparse.slice(x, [7, 0, 0], [2, 2, 2]),
            tf.sparse.split(x, 3, 2),
            tf.sparse.reduce_sum(x, [0, 2], output_is_sparse=True),
            tf.sparse.reduce_max(x, 1, keepdims=True, output_is_sparse=True),
        )

    check(tmp_path, model, entries(25), entries(0), entries(1))


def test_filling_empty_rows(tmp_path):
    def model(rows, values):
        filled = raw.RaggedFillEmptyRows(
            value_rowids=rows, values=values, nrows=5, default_value=9.0
        )
        back = {"reverse_index_map": filled[3], "grad_values": tf.cumsum(filled[1])}
        return filled, raw.RaggedFillEmptyRowsGrad(**back), raw.SparseFillEmptyRowsGrad(**back)

    check(
        tmp_path,
        model,
        *([np.int64(x), floats(len(x))] for x in ([1, 1, 3], [], [4, 0, 2, 1, 3, 0])),
    )


def test_gradients_of_bags(tmp_path):
    def model(dy, ids, bags):
        return [
            getattr(raw, f"SparseSegment{kind}Grad{version}")(
                grad=dy, indices=ids, segment_ids=bags, **{size: 7}
            )
            for kind in ("Sum", "Mean", "SqrtN")
            for version, size in [("", "output_dim0"), ("V2", "dense_output_dim0")]
        ]

    samples = ([5, 1, 5, 0, 5], [0, 0, 2, 2, 2]), ([6], [2])
    check(tmp_path, model, *([floats(3, 2), *np.int32(x)] for x in samples))


def test_sets(tmp_path):
    def model(a, b):
        s, t = tf.sparse.from_dense(a), tf.sparse.from_dense(b)
        return (
            tf.sets.intersection(a, b),
            tf.sets.union(a, t),
            tf.sets.difference(s, t),
            tf.sets.difference(s, t, aminusb=False),
            tf.sets.size(s),
        )

    samples = [[ints(2, 3, n, low=-2, high=3), ints(2, 3, 4, high=4)] for n in (5, 1)]
    check(tmp_path, model, *samples, [np.zeros((2, 3, 1), "int32"), np.ones((2, 3, 4), "int32")])


def test_hashed_crosses(tmp_path):
    def model(ids, splits, dense):
        x = ragged(ids, splits)
        return (
            tf.sparse.cross_hashed([x.to_sparse(), dense], 1000),
            tf.sparse.cross_hashed([dense, dense], hash_key=7),
            tf.ragged.cross_hashed([dense, x, x.to_sparse()], 2**40),
        )

    samples = ([-5, 2**62, 0, 7], [0, 3, 3, 4]), ([1], [0, 0, 0, 1])
    check(
        tmp_path,
        model,
        *([np.int64(a), np.int64(b), ints(3, 2, dtype="int64")] for a, b in samples),
    )


def test_indices_that_repeat_meet_in_turn(tmp_path):
    def model(i, v, j, w):
        a, b = sparse(i, v, (4, 3)), sparse(j, w, (4, 3))
        total, part = tf.sparse.add(a, b), tf.sparse.slice(a, [0, 0], [2, 2])
        return (
            total,
            tf.sparse.maximum(a, b),
            raw.SparseAddGrad(
                backprop_val_grad=total.values, a_indices=i, b_indices=j, sum_indices=total.indices
            ),
            raw.SparseSliceGrad(
                backprop_val_grad=part.values,
                input_indices=i,
                input_start=[0, 0],
                output_indices=part.indices,
            ),
        )

    first = np.int64([[0, 1], [0, 1], [0, 1], [1, 1], [3, 0], [3, 0]])
    second = np.int64([[0, 1], [0, 1], [1, 1], [1, 1], [2, 2]])
    check(tmp_path, model, [first, floats(6), second, floats(5, seed=1)])


def test_crosses_of_rows_that_are_out_of_order(tmp_path):
    def model(indices, ids, dense):
        x = sparse(indices, ids, (4, 2))
        return tf.sparse.cross_hashed([x, dense], 1000), tf.ragged.cross_hashed([x, dense], 1000)

    indices = np.int64([[0, 1], [0, 0], [2, 0], [1, 0], [3, 0], [2, 1]])
    check(tmp_path, model, [indices, np.arange(6), ints(4, 2, dtype="int64")])


def test_a_sum_of_entries_that_are_out_of_order_has_their_values(tmp_path):
    def model(*arrays):
        return tf.sparse.reduce_sum(tf.sparse.add(sparse(*arrays[:2]), sparse(*arrays[2:])), [])

    check(tmp_path, model, [*entries(25, ordered=False), *entries(20, seed=1, ordered=False)])


def test_a_maximum_keeps_nan_wherever_it_stands(tmp_path):
    """TensorFlow keeps it only if it is last, and not among the lanes of a vector."""
    x = np.float32([[np.nan, 1, 2], [1, np.nan, 2], [1, 2, np.nan], [1, 3, 2]])

    def model(x):
        places = np.argwhere(np.ones((4, 3)))
        return tf.sparse.reduce_max(sparse(places, tf.reshape(x, [-1]), (4, 3)), 1)

    tf_models.check(tmp_path, model, x, reference=lambda x: np.max(x, 1), on=DYNAMIC)
