import numpy as np
import tensorflow as tf
from harness.tf_models import check, check_sizes, node, refusal
from harness.values import floats
from tensorflow.compiler.tf2xla.python import xla

raw = tf.raw_ops


def test_shapes(tmp_path):
    def model(a):
        shape = tf.shape(a)
        return (
            (raw.Shape(input=a, out_type="int64"), raw.ShapeN(input=[a, a[0]])),
            (raw.Size(input=a), raw.Rank(input=a), tf.reshape(a, [shape[0], -1])),
            (tf.expand_dims(a, -2), tf.squeeze(a, [1]), tf.squeeze(a[0])),
            (tf.fill(shape, 2.5), raw.ZerosLike(x=a), raw.OnesLike(x=a)),
            raw.Empty(shape=shape, dtype="int32", init=True),
            tf.broadcast_to(a, [2, shape[0], 3, 4]),
            tf.broadcast_dynamic_shape(shape, [5, 1]),
            raw.ConcatOffset(concat_dim=-1, shape=[shape, shape]),
        )

    check_sizes(tmp_path, model, [floats(2, 1, 4)], [floats(3, 1, 4)])


def test_squeeze_of_unknown_sizes_needs_axes(tmp_path):
    assert "--input" in refusal(tmp_path, tf.squeeze, floats(2, 1), shapes={"a": [None, 1]})


def test_sequences_of_run_time_length(tmp_path):
    def model(n, x):
        return (
            (tf.range(n), tf.range(20, n, -3), tf.range(x, 9.0, 0.7)),
            raw.LinSpace(start=x, stop=4.0, num=n),
            tf.one_hot([[0, -1], [2, 9]], n, x, -1.0, axis=1),
            tf.one_hot([n, 1], 6),
        )

    check(tmp_path, model, np.int32(5), np.float32(1.5), also=[[np.int32(1), np.float32(-2)]])


def test_arithmetic_on_indices(tmp_path):
    def model(a):
        return (
            tf.math.invert_permutation(a),
            tf.unravel_index(a * 5, [2, 3, 4]),
            raw.DataFormatDimMap(x=a - 2),
            raw.DataFormatVecPermute(x=a),
            raw.DataFormatVecPermute(x=a[:2], src_format="NHWC", dst_format="NCWH"),
            raw.BroadcastGradientArgs(s0=a + 1, s1=[1, 4, 1]),
        )

    check(tmp_path, model, np.int32([2, 0, 3, 1]))


def test_joining_and_splitting(tmp_path):
    def model(a):
        return (
            (tf.concat([a, a * 2], -2), raw.Concat(concat_dim=0, values=[a, -a])),
            (tf.stack([a, -a], -1), tf.unstack(a, axis=2)),
            (tf.split(a, 2, 1), tf.split(a, [1, -1], 1), tf.tile(a, [2, 1, 3])),
            (tf.transpose(a, [2, 0, 1]), raw.ConjugateTranspose(x=a, perm=[1, 0, 2])),
            (tf.reverse(a, [-1, 0]), raw.Reverse(tensor=a, dims=[False, True, True])),
            tf.roll(a, [1, -7, 2], [0, 1, -1]),
        )

    check_sizes(tmp_path, model, [floats(3, 4, 2)], [floats(1, 6, 2)])


def test_amounts_known_only_at_run_time(tmp_path):
    def model(a, n):
        return (
            (tf.split(a, [n[0], -1], 1), tf.tile(a, n), tf.roll(a, n, [0, 1])),
            (tf.pad(a, [n, n[::-1]]), tf.slice(a, n, [1, -1]), tf.reverse_sequence(a[:2], n, 1)),
            (a[n[0] :, : -n[1]], a[:: n[0], 3 :: -n[1]], a[-n[0]], a[n[1] - 9 : n[0] + 9 : 2]),
        )

    check(tmp_path, model, floats(4, 5), np.int32([1, 2]), also=[[floats(4, 5), np.int32([3, 1])]])


def test_padding(tmp_path):
    def model(a):
        amounts = [[0, 1], [2, 1]]
        modes = [tf.pad(a, amounts, mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")]
        return modes, tf.pad(a, amounts, constant_values=a[0, 0])

    check_sizes(tmp_path, model, [floats(2, 3)], [floats(4, 5)])


def test_strided_slices_follow_python(tmp_path):
    def model(a):
        return (
            (a[..., ::-2], a[1, None, :, 1:-1:2], a[-1, -2], a[:, 9:], a[-9:9, 3:0:-1]),
            (a[None, ..., None, 0], a[:, -2:-9:-2], a[1:, 2:1], a[:, : 2**31 - 1]),
        )

    check_sizes(tmp_path, model, [floats(3, 5, 7)], [floats(2, 2, 4)])


def test_writing_into_slices(tmp_path):
    def model(a, b):
        def update(begin, end, strides):
            where = {"begin": begin, "end": end, "strides": strides}
            return (
                raw.TensorStridedSliceUpdate(input=a, value=b, **where),
                raw.StridedSliceGrad(shape=tf.shape(a), dy=b, **where),
            )

        return update([1, 0], [3, 3], [1, 1]), update([3, 0], [0, 5], [-2, 2])

    check_sizes(tmp_path, model, [floats(4, 5), floats(2, 3)], [floats(6, 7), floats(2, 3)])


def test_xla_slices_clamp_their_starts(tmp_path):
    def model(a, n):
        cut = xla.dynamic_slice(a, n, [2, 3])
        return xla.dynamic_update_slice(a, -cut, n), node("XlaSharding", [cut], T=tf.float32)

    check(
        tmp_path,
        model,
        floats(4, 5),
        np.int32([3, -1]),
        reference=tf.function(model, jit_compile=True),
    )


def test_layouts_change_nothing_on_one_device(tmp_path):
    def model(a):
        mesh = "|x=1|0|0|/job:localhost/replica:0/task:0/device:CPU:0"
        placed = node("CopyToMesh", [a], mesh=mesh, T=tf.float32)
        laid = node("Relayout", [placed], layout=f"sharding_specs:x, mesh:{mesh}", T=tf.float32)
        return node("RelayoutLike", [laid, a], T=tf.float32, U=tf.float32)

    check(tmp_path, model, floats(4), reference=tf.identity)


def test_blocks(tmp_path):
    def model(a):
        margins = [[1, 1], [0, 2]]
        batched = raw.SpaceToBatch(input=a, paddings=margins, block_size=2)
        strips = tf.space_to_batch(a, [2], [[2, 0]])
        return (
            (tf.nn.depth_to_space(a, 2), tf.nn.space_to_depth(a, 2), batched, strips),
            raw.BatchToSpace(input=batched, crops=[[0, 1], [1, 0]], block_size=2),
            tf.batch_to_space(strips, [2], [[1, 1]]),
        )

    check_sizes(tmp_path, model, [floats(1, 4, 6, 4)], [floats(2, 2, 4, 4)])


def test_ensure_shape_passes_its_operand_and_fixes_unknown_sizes(tmp_path):
    def model(a):
        return tf.squeeze(tf.ensure_shape(a, (1, 4))), tf.ensure_shape(a, (None, 4))

    check(tmp_path, model, floats(1, 4), shapes={"a": [None, None]})
