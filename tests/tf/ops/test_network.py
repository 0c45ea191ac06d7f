import numpy as np
import pytest
import tensorflow as tf
from harness import op_coverage, suite, targets
from harness.tf_models import check, check_sizes, expected, node
from harness.values import floats, ints, weight

raw = tf.raw_ops

IMAGES = [floats(1, 9, 8, 4)], [floats(2, 6, 7, 4)]
VOLUMES = [floats(1, 4, 5, 6, 2)], [floats(2, 5, 4, 3, 2)]
EXPLICIT = [[0, 0], [2, 0], [1, 1], [0, 0]]


def test_convolutions(tmp_path):
    def model(a):
        return (
            tf.nn.conv2d(a, weight(3, 3, 4, 5), 2, "SAME"),
            tf.nn.conv2d(a, weight(3, 2, 4, 2), 1, "SAME", dilations=[2, 3]),
            tf.nn.conv2d(a, weight(3, 3, 4, 2), [1, 2], EXPLICIT),
            tf.nn.conv2d(a, weight(2, 2, 2, 6), 1, "VALID"),
            tf.nn.depthwise_conv2d(a, weight(3, 3, 4, 2), [1, 2, 2, 1], "SAME"),
            tf.nn.atrous_conv2d(a, weight(3, 3, 4, 2), 2, "SAME"),
            raw.Conv(
                input=a[None],
                filter=weight(2, 2, 4, 3),
                strides=[1] * 4,
                padding="SAME",
                batch_dims=2,
            ),
        )

    check_sizes(tmp_path, model, *IMAGES)


@pytest.mark.parametrize("padding", ["SAME", "VALID", EXPLICIT], ids=["same", "valid", "explicit"])
def test_gradients_of_convolutions(tmp_path, padding):
    def model(a):
        filters = [
            tf.constant(weight(*shape)) for shape in ((3, 2, 4, 3), (1, 3, 4, 2), (3, 3, 4, 2))
        ]
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([a, filters])
            ys = [
                tf.nn.conv2d(a, filters[0], [2, 3], padding),
                tf.nn.conv2d(a, filters[1], 1, padding),
                tf.nn.depthwise_conv2d(a, filters[2], [1, 2, 2, 1], padding),
            ]
        return [tape.gradient(y, [a, w], y) for y, w in zip(ys, filters, strict=True)]

    check_sizes(tmp_path, model, *IMAGES)


def test_volumes(tmp_path):
    def model(a):
        w, steps = weight(2, 3, 2, 2, 3), {"strides": [1, 1, 2, 2, 1], "padding": "SAME"}
        y = raw.Conv3D(input=a, filter=w, **steps)
        return (
            (y, tf.nn.max_pool3d(a, 2, 2, "VALID"), tf.nn.avg_pool3d(a, 3, 2, "SAME")),
            raw.Conv3DBackpropInputV2(input_sizes=tf.shape(a), filter=w, out_backprop=y, **steps),
            raw.Conv3DBackpropFilterV2(input=a, filter_sizes=w.shape, out_backprop=y, **steps),
            raw.ExtractVolumePatches(input=a, ksizes=[1, 2, 1, 2, 1], **steps),
        )

    check_sizes(tmp_path, model, *VOLUMES)


def test_windows(tmp_path):
    def model(a):
        steps = [1, 2, 2, 1]
        return (
            (tf.nn.max_pool2d(a, 3, 2, "SAME"), tf.nn.avg_pool2d(a, [3, 2], 2, "SAME")),
            tf.nn.max_pool2d(a, 3, 1, EXPLICIT),
            raw.MaxPool(input=a, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"),
            raw.MaxPoolV2(input=a, ksize=steps, strides=steps, padding="VALID"),
            list(tf.nn.max_pool_with_argmax(-tf.abs(a), 3, 2, "SAME")),
            tf.nn.max_pool_with_argmax(a, 2, 2, "VALID", include_batch_in_index=True)[1],
            tf.nn.dilation2d(a, weight(2, 3, 4), steps, "SAME", "NHWC", [1, 2, 1, 1]),
            tf.image.extract_patches(a, [1, 3, 2, 1], steps, [1, 1, 2, 1], "SAME"),
        )

    check_sizes(tmp_path, model, *IMAGES)


def test_a_max_pool_passes_over_nan(tmp_path):
    """On fewer than 8 channels, one of TensorFlow's 3-D kernels keeps a window's last NaN."""
    image, volume = floats(1, 4, 8, 4), floats(1, 2, 4, 4, 8)
    for place in range(4):
        image[0, place // 2, 2 * place + place % 2, ::2] = np.nan
    volume[0, 1, ::3, ::3] = np.nan

    def model(a, b):
        return tf.nn.max_pool2d(a, 2, 2, "VALID"), tf.nn.max_pool3d(b, 2, 2, "VALID")

    check(tmp_path, model, image, volume, on=[t for t in targets.every(False) if t != "ncnn"])


def test_only_a_models_own_test_for_nan_costs_ncnn_a_gather(tmp_path):
    def pooled(a):
        return tf.nn.max_pool2d(a, 2, 2, "VALID")

    image = floats(1, 4, 4, 3)
    check(tmp_path, pooled, image, on=["ncnn"])
    assert "GridSample" not in targets.paths("ncnn", tmp_path)[0].read_text()
    image[0, ::2, ::2] = np.nan
    check(tmp_path, lambda a: pooled(tf.where(tf.math.is_nan(a), -np.inf, a)), image, on=["ncnn"])


def test_channels_first(tmp_path):
    def layers(a, layout, order):
        def ordered(values):
            return [values[axis] for axis in order]

        x, steps = tf.transpose(a, order), ordered([1, 2, 3, 1])
        stats = [weight(4, seed=seed) ** 2 for seed in range(4)]
        y = tf.nn.conv2d(x, weight(3, 3, 4, 4), steps, ordered(EXPLICIT), layout)
        ys = [
            tf.nn.bias_add(y, weight(4), layout),
            tf.nn.conv2d_transpose(
                y, weight(3, 3, 4, 4), x.shape, steps, ordered(EXPLICIT), layout
            ),
            tf.nn.max_pool2d(x, steps, steps, "SAME", layout),
            tf.nn.avg_pool2d(x, steps, 1, "SAME", layout),
            tf.nn.depth_to_space(x, 2, data_format=layout),
            tf.compat.v1.nn.fused_batch_norm(x, *stats, data_format=layout, is_training=False)[0],
        ]
        return [tf.transpose(y, np.argsort(order)) for y in ys]

    check(
        tmp_path,
        lambda a: layers(a, "NCHW", [0, 3, 1, 2]),
        *IMAGES[0],
        reference=lambda a: layers(a, "NHWC", [0, 1, 2, 3]),
    )


def test_normalizations(tmp_path):
    def model(a):
        stats = {
            name: weight(4, seed=i) ** 2
            for i, name in enumerate(["scale", "offset", "mean", "variance"])
        }
        return (
            raw.FusedBatchNorm(x=a, **stats)[:3],
            raw.FusedBatchNormV2(x=a, **stats, is_training=False, epsilon=0.1)[:3],
            raw.FusedBatchNormV3(x=a, **stats, exponential_avg_factor=0.3)[:5],
            (tf.nn.lrn(a), tf.nn.lrn(a, 1, 1.5, 0.3, 0.75), raw.BiasAddGrad(out_backprop=a)),
            raw.BiasAddV1(value=a, bias=weight(4)),
        )

    check_sizes(tmp_path, model, *IMAGES)


def test_softmax_and_losses(tmp_path):
    def model(a, labels):
        return (
            (tf.nn.softmax(a), tf.nn.log_softmax(a)),
            list(raw.SoftmaxCrossEntropyWithLogits(features=a, labels=tf.nn.softmax(-a))),
            list(raw.SparseSoftmaxCrossEntropyWithLogits(features=a, labels=labels)),
        )

    check_sizes(tmp_path, model, *[[floats(n, 5), ints(n, high=5)] for n in (3, 1)])


def test_grapplers_fused_ops_equal_their_parts(tmp_path):
    w, bias, f32 = weight(3, 3, 4, 4), weight(4), tf.float32
    stats = [weight(4, seed=seed) ** 2 for seed in range(4)]
    window = {"strides": [1] * 4, "padding": "SAME"}

    def fused(a):
        def op(kind, x, w, names, *rest, **more):
            return node(kind, [x, w, *rest], T=f32, num_args=len(rest), fused_ops=names, **more)

        return (
            op(
                "_FusedConv2D",
                a,
                w,
                ["BiasAdd", "Add", "Relu6"],
                bias,
                a,
                TArgs=[f32] * 2,
                **window,
            ),
            op("_FusedConv2D", a, w, ["FusedBatchNorm", "Elu"], *stats, TArgs=[f32] * 4, **window),
            op("_FusedDepthwiseConv2dNative", a, w[..., :1], ["BiasAdd", "Relu"], bias, **window),
            op(
                "_FusedMatMul",
                a[0, 0],
                w[0, 0],
                ["BiasAdd", "LeakyRelu"],
                bias,
                leakyrelu_alpha=0.3,
            ),
            node(
                "_FusedBatchNormEx",
                [a, *stats, a],
                [f32] * 6,
                T=f32,
                U=f32,
                num_side_inputs=1,
                activation_mode="Relu",
                is_training=False,
            ),
        )

    def parts(a):
        def normalized(x):
            return tf.nn.batch_normalization(x, stats[2], stats[3], stats[1], stats[0], 1e-4)

        y = tf.nn.conv2d(a, w, **window)
        return (
            tf.nn.relu6(y + bias + a),
            tf.nn.elu(normalized(y)),
            tf.nn.relu(tf.nn.depthwise_conv2d(a, w[..., :1], **window) + bias),
            tf.nn.leaky_relu(a[0, 0] @ w[0, 0] + bias, 0.3),
            tf.nn.relu(normalized(a) + a),
        )

    check(tmp_path, fused, *IMAGES[0], reference=parts)


def test_ops_that_only_old_graphs_have(tmp_path):
    stats = [weight(4, seed=seed) ** 2 for seed in range(4)]
    inputs = {"a": IMAGES[0][0]}

    def today(a):
        return tf.nn.batch_normalization(a, *stats, 0.1), list(tf.math.top_k(a, 2))

    with tf.Graph().as_default() as old:
        tf.compat.v1.placeholder("float32", inputs["a"].shape, "a")
        names = [tf.constant(x).op.name for x in stats]
        graph = old.as_graph_def()
    normalized = graph.node.add(
        name="y0", op="BatchNormWithGlobalNormalization", input=["a", *names]
    )
    normalized.attr["variance_epsilon"].f = 0.1
    normalized.attr["scale_after_normalization"].b = True
    graph.node.add(name="y1", op="TopK", input=["a"]).attr["k"].i = 2
    graph.node.add(name="y2", op="Identity", input=["y1:1"]).attr[
        "T"
    ].type = tf.int32.as_datatype_enum
    for each in graph.node[-3:-1]:
        each.attr["T"].type = tf.float32.as_datatype_enum
    op_coverage.record(graph, ["y0", "y1", "y2"])
    (tmp_path / "old.pb").write_bytes(graph.SerializeToString())
    flags = [word for name in ("y0", "y1", "y2") for word in ("--output", name)]
    suite.check(tmp_path / "old.pb", flags, [(inputs, expected(today, inputs))], tmp_path)


def test_gradients_of_pooling(tmp_path):
    def model(a):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(a)
            ways = (3, 2, "SAME"), (2, [3, 2], "VALID")
            ys = [op(a, *way) for op in (tf.nn.max_pool2d, tf.nn.avg_pool2d) for way in ways]
        return [tape.gradient(y, a, y) for y in ys]

    check_sizes(tmp_path, model, *IMAGES)


def test_convolutions_with_mirrored_padding(tmp_path):
    def model(a):
        given = {"input": a, "paddings": EXPLICIT, "filter": weight(3, 3, 4, 2)}
        given |= {"strides": [1, 2, 1, 1], "padding": "VALID"}
        return (
            raw.FusedPadConv2D(**given, mode="REFLECT"),
            raw.FusedResizeAndPadConv2D(
                **given, mode="SYMMETRIC", size=[11, 5], resize_align_corners=True
            ),
        )

    check(tmp_path, model, *IMAGES[0])


def test_recurrent_cells(tmp_path):
    def model(x, h):
        lstm = {"cs_prev": -h, "h_prev": h, "w": weight(5, 12), "b": weight(12)}
        lstm |= {name: weight(3, seed=i) for i, name in enumerate(["wci", "wcf", "wco"])}
        gru = {"w_ru": weight(5, 6), "w_c": weight(5, 3), "b_ru": weight(6), "b_c": weight(3)}
        length = tf.shape(x, "int64")[0]
        return (
            list(raw.LSTMBlockCell(x=x[0], **lstm, use_peephole=True, cell_clip=0.5)),
            list(raw.BlockLSTM(seq_len_max=length, x=x, **lstm)),
            raw.BlockLSTMV2(seq_len_max=length - 1, x=x, **lstm, use_peephole=True)[6],
            list(raw.GRUBlockCell(x=x[0], h_prev=h, **gru)),
        )

    check_sizes(tmp_path, model, [floats(4, 2, 2), floats(2, 3)], [floats(2, 1, 2), floats(1, 3)])


def test_transposed_convolutions_that_double_an_image(tmp_path):
    def model(a):
        doubled = tf.shape(a) * [1, 2, 2, 1]
        return [tf.nn.conv2d_transpose(a, weight(k, k, 4, 4), doubled, 2) for k in (1, 3, 4)]

    check_sizes(tmp_path, model, *IMAGES)
