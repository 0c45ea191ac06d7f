import numpy as np
import tensorflow as tf
from harness.tf_models import check, check_sizes
from harness.values import floats, ints

raw = tf.raw_ops


def test_gathers(tmp_path):
    def model(a, i):
        return (
            (raw.Gather(params=a[0], indices=i), tf.gather(a, i, axis=-2), tf.gather_nd(a[0], i)),
            raw.GatherV2(params=a, indices=i, axis=2, batch_dims=-1),
            raw.GatherNd(params=a[0], indices=i * 3 - 1, bad_indices_policy="IGNORE"),
        )

    samples = [[floats(n, 4, 5), ints(n, 2, high=4)] for n in (3, 1)]
    check_sizes(tmp_path, model, *samples)


def test_scatters(tmp_path):
    def model(a, i, u):
        ops = raw.TensorScatterAdd, raw.TensorScatterSub, raw.TensorScatterMin, raw.TensorScatterMax
        rows = raw.InplaceUpdate, raw.InplaceAdd, raw.InplaceSub
        return (
            [op(tensor=a, indices=i, updates=u) for op in ops],
            tf.tensor_scatter_nd_update(a, [[0, 1], [2, 0]], u[:2]),
            tf.scatter_nd(i, u, tf.shape(a)),
            raw.ScatterNd(
                indices=i * 2 - 1, updates=u, shape=[3, 3, 2], bad_indices_policy="IGNORE"
            ),
            raw.ScatterNdNonAliasingAdd(input=a, indices=i, updates=u),
            [op(x=a[:, 0], i=[2, 0], v=u[:2]) for op in rows],
        )

    samples = [[floats(3, 3, 2), ints(n, 2, high=3), floats(n, 2)] for n in (9, 2)]
    check_sizes(tmp_path, model, *samples)


def test_partition_and_stitch(tmp_path):
    def model(a, ids):
        parts = tf.dynamic_partition(a, ids, 2)
        places = tf.dynamic_partition(tf.range(tf.size(ids)), ids, 2)
        fixed = raw.ParallelDynamicStitch(indices=[[2, 0], 1], data=[a[:2], a[2]])
        return parts, tf.dynamic_stitch(places, [parts[0], -parts[1]]), fixed

    check_sizes(tmp_path, model, *[[floats(n, 2), np.int32(range(n)) % 2] for n in (7, 4)])


def test_unsorted_segments_drop_negative_ids_and_fill_empty_ones(tmp_path):
    ops = [getattr(tf.math, f"unsorted_segment_{name}") for name in ("sum", "prod", "max", "min")]
    samples = [[floats(n, 2, 3), ints(n, 2, low=-1, high=3)] for n in (6, 1)]
    check_sizes(tmp_path, lambda a, ids: [op(a, ids, 4) for op in ops], *samples)


def test_sorted_and_sparse_segments(tmp_path):
    def model(a, ids):
        plain = [getattr(tf.math, f"segment_{x}") for x in ("sum", "prod", "max", "min", "mean")]
        sparse = tf.sparse.segment_sum, tf.sparse.segment_mean, tf.sparse.segment_sqrt_n
        picked = [op(a, ids % 2, ids, num_segments=n) for op in sparse for n in (None, 6)]
        return [op(a, ids) for op in plain], picked

    check_sizes(
        tmp_path, model, [floats(5, 2), np.int32([0, 0, 2, 3, 3])], [floats(2, 2), np.int32([1, 1])]
    )


def test_bin_counts(tmp_path):
    def model(ids, w):
        def dense(ids, weights, binary=False):
            return raw.DenseBincount(input=ids, size=6, weights=weights, binary_output=binary)

        return (
            (dense(ids, w), dense(ids[0], w[0]), dense(ids, tf.zeros([0], "int32"))),
            dense(ids, tf.zeros([0]), True),
            raw.Bincount(arr=ids, size=6, weights=w),
            tf.histogram_fixed_width(w, [-1.0, 1.0], 5),
            tf.histogram_fixed_width(ids + 2**25, [2**25 + 1, 2**25 + 8], 3),
        )

    check_sizes(
        tmp_path, model, *[[ints(*size, high=9), floats(*size)] for size in ((3, 20), (1, 4))]
    )


def test_a_negative_id_counts_in_no_bin(tmp_path):
    def model(ids):
        return raw.DenseBincount(input=ids, size=3, weights=tf.zeros([0]))

    ids = np.int32([[0, 1], [-1, 2]])
    check(tmp_path, model, ids, reference=lambda ids: model(tf.where(ids < 0, 9, ids)))


def test_sparse_tensors(tmp_path):
    def model(indices, values, b):
        sparse = tf.SparseTensor(indices, values, [4, 3])
        filled, empty = tf.sparse.fill_empty_rows(sparse, 7.0)
        moved = raw.SparseReshape(input_indices=indices, input_shape=[4, 3], new_shape=[-1, 2])
        return (
            (tf.sparse.to_dense(sparse, -1.0), tf.sparse.add(sparse, b), list(moved)),
            tf.sparse.sparse_dense_matmul(sparse, b, adjoint_a=True),
            tf.sparse.sparse_dense_matmul(sparse, b, adjoint_b=True),
            (filled.indices, filled.values, empty),
        )

    check(tmp_path, model, np.int64([[0, 1], [0, 2], [2, 0]]), floats(3), floats(4, 3))


def test_sorted_segments_of_a_given_count(tmp_path):
    def by(pattern):
        ops = [getattr(raw, pattern.format(name)) for name in ("Sum", "Prod", "Max", "Min")]
        return lambda a, ids: [op(data=a, segment_ids=ids, num_segments=3) for op in ops]

    model, reference = by("Segment{}V2"), by("UnsortedSegment{}")
    check(tmp_path, model, floats(5, 2), np.int32([0, 0, 1, 2, 2]), reference=reference)


def test_no_ids_at_all(tmp_path):
    def model(a, ids):
        return tf.math.segment_sum(a, ids), tf.math.bincount(ids, minlength=3), tf.gather(a, ids)

    check_sizes(tmp_path, model, [floats(3, 2), np.int32([0, 1, 1])], [floats(0, 2), ints(0)])
