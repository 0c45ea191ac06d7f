"""A model of one operator for each TFLite kernel, on floats and plain integers."""

import numpy as np
import pytest

from harness.lite_files import const, fed, options, result
from harness.values import floats, ints

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6 = 1, 2, 3
X, IMAGE, VOLUME = floats(2, 3, 4) * 3, floats(2, 7, 6, 4), floats(1, 5, 4, 6, 2)
POSITIVE, ROW, MASK = floats(2, 3, 4, low=0.1, high=3), floats(4), floats(2, 3, 4, seed=1) > 0
WHOLE, DIVISOR = ints(2, 3, 4, low=-20, high=20), np.int32([3, -4, 7, -2])
COMPLEX = (X + 1j * POSITIVE).astype("complex64")
CORNERS = floats(12, 2, low=0, high=1)
BOXES = np.concatenate([CORNERS, CORNERS + floats(12, 2, low=0.4, high=0.9, seed=1)], 1)
SCORES = floats(12, low=0)
CASES = []


def case(kind, *operands, **details):
    CASES.append(pytest.param(kind, operands, details, id=f"{kind}-{len(CASES)}"))


UNARY = """ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG ROUND SIGN SIN SQUARE TANH RELU RELU6
RELU_0_TO_1 RELU_N1_TO_1 LOG_SOFTMAX ZEROS_LIKE MATRIX_DIAG"""
for kind in UNARY.split():
    case(kind, X)
for kind in ("LOG", "SQRT", "RSQRT"):
    case(kind, POSITIVE)
for kind in ("REAL", "IMAG", "COMPLEX_ABS"):
    case(kind, COMPLEX)
for kind in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "PRELU", "FLOOR_DIV", "FLOOR_MOD"):
    case(kind, X, ROW)
for kind in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
    case(f"STABLEHLO_{kind}", X, POSITIVE)
for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    case(kind, WHOLE // 4, DIVISOR, to="bool")
for kind in ("FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR"):
    case(kind, WHOLE, DIVISOR, to="int32")
for kind, activation in (("Add", RELU), ("Sub", RELU6), ("Mul", RELU_N1_TO_1), ("Div", RELU)):
    fused = options(kind, fusedActivationFunction=activation)
    case(kind.upper(), X, ROW, options=fused)
    case(kind.upper(), WHOLE, DIVISOR, to="int32", options=fused)
case("LOGICAL_NOT", MASK, to="bool")
case("LOGICAL_AND", MASK, ROW > 0, to="bool")
case("LOGICAL_OR", MASK, ROW > 0, to="bool")
case("STABLEHLO_AND", WHOLE, WHOLE + 5, to="int32")
case("STABLEHLO_SHIFT_LEFT", WHOLE, WHOLE % 5, to="int32")
case("RIGHT_SHIFT", WHOLE, np.int32([0, 2, 31, 1]), to="int32")
case("POW", POSITIVE, ROW)
case("ATAN2", X, X[::-1].copy())
case("ADD_N", X, POSITIVE, X)
case("LEAKY_RELU", X, options=options("LeakyRelu", alpha=1.5))
case("GELU", X, options=options("Gelu"))
case("GELU", X, options=options("Gelu", approximate=True))
case("SELECT", np.array([True, False]), X, POSITIVE)
case("SELECT", MASK, X, POSITIVE)
case("SELECT_V2", ROW > 0, X, ROW)
case("BUCKETIZE", WHOLE, to="int32", options=options("Bucketize", boundaries=[-3.0, 0.5, 7.0]))
case("CAST", X, to="int32")
case("CAST", WHOLE, to="bool")
case("BITCAST", X, to="uint8")
case("FAKE_QUANT", X, options=options("FakeQuant", min=-1.3, max=2.0, numBits=5))

case("SHAPE", X, to="int64", options=options("Shape", outType=4))
case("RANK", X, to="int32")
case("RESHAPE", X, [4, -1])
case("RESHAPE", X, options=options("Reshape", newShape=[-1, 2]))
case("RESHAPE", floats(1, 1), options=options("Reshape", newShape=[0]))
case("RESHAPE", X, np.int32([6, 4]))
case("SQUEEZE", floats(1, 3, 1), options=options("Squeeze"))
case("SQUEEZE", floats(1, 3, 1), options=options("Squeeze", squeezeDims=[-1]))
case("EXPAND_DIMS", X, [-2])
case("BROADCAST_TO", ROW, [3, 4])
case("BROADCAST_ARGS", np.int32([3, 1]), np.int32([2, 1, 5]), to="int32")
case("FILL", np.int32([2, 3]), np.float32(1.5))
case("RANGE", np.int32(9), const(-2), const(-3), to="int32")
case("RANGE", const(0.5), np.float32(3), const(0.75))

case("TRANSPOSE", X, [-1, 0, 1])
case("REVERSE_V2", X, [1])
case("TILE", X, [2, 1, 3])
case("CONCATENATION", X, POSITIVE[:, :2].copy(), options=options("Concatenation", axis=-2))
case("PACK", X, POSITIVE, options=options("Pack", valuesCount=2, axis=-1))
case("UNPACK", X, to=["float32"] * 3, options=options("Unpack", num=3, axis=-2))
case("SPLIT", const(-1), X, to=["float32"] * 2, options=options("Split", numSplits=2))
for sizes in ([1, -1, 1], np.int32([-1, 1, 2])):
    case("SPLIT_V", X, sizes, const(2), to=["float32"] * 3, options=options("SplitV", numSplits=3))
case("SLICE", X, [1, 0, 1], [1, -1, 2])
case("SLICE", X, np.int32([1, 0, 1]), np.int32([1, -1, 2]))
for masks in (
    {},
    {"beginMask": 1, "endMask": 6},
    {"shrinkAxisMask": 1},
    {"ellipsisMask": 1, "newAxisMask": 2},
):
    case(
        "STRIDED_SLICE",
        X,
        [1, -1, -9],
        [2, 0, 9],
        [1, -1, 2],
        options=options("StridedSlice", **masks),
    )
case(
    "STRIDED_SLICE",
    X,
    np.int32([1, -2, 1]),
    [1, 2, 2],
    [1, 1, 1],
    options=options("StridedSlice", offset=True),
)
case("DYNAMIC_UPDATE_SLICE", X, floats(1, 2, 2), np.int32([1, 5, -1]))
case("PAD", X, [[0, 1], [2, 0], [1, 1]])
case("PADV2", X, np.int32([[0, 1], [2, 0], [1, 1]]), const([2.5]))
for mode in (0, 1):
    case("MIRROR_PAD", X, [[0, 1], [2, 0], [1, 2]], options=options("MirrorPad", mode=mode))
case("DILATE", X, [1, 2, 3], const(7.0))
case("SPACE_TO_BATCH_ND", IMAGE, [2, 3], [[1, 0], [1, 2]])
case("BATCH_TO_SPACE_ND", floats(6, 3, 2, 2), [2, 3], [[1, 0], [1, 2]])
case("BATCH_TO_SPACE_ND", floats(4, 3, 2), [2], [[0, 1]])
case("SPACE_TO_DEPTH", floats(1, 4, 6, 3), options=options("SpaceToDepth", blockSize=2))
case("DEPTH_TO_SPACE", floats(1, 2, 3, 8), options=options("DepthToSpace", blockSize=2))

case("GATHER", X, ints(2, 5, high=4), options=options("Gather", axis=-1, batchDims=-1))
case("GATHER", X, ints(5, high=3, dtype="int16"), options=options("Gather", axis=1))
case("GATHER_ND", X, ints(5, 2, high=2))
case("EMBEDDING_LOOKUP", ints(5, high=2), const(X))
for combiner in (0, 1, 2):
    places, mode = (
        np.int32([[0, 0], [2, 0], [2, 1]]),
        options("EmbeddingLookupSparse", combiner=combiner),
    )
    case(
        "EMBEDDING_LOOKUP_SPARSE",
        np.int32([1, 0, 1]),
        places,
        [4, 2],
        floats(3, low=1, high=2),
        X,
        options=mode,
    )
case("HASHTABLE_LOOKUP", np.int32([9, -7, 4, -3, 12]), [-3, 9], X, to=["float32", "uint8"])
case("SCATTER_ND", ints(6, 1, high=3), floats(6, 4), [4, 4])
case(
    "SPARSE_TO_DENSE",
    np.int32([[0, 1], [2, 2]]),
    [3, 4],
    floats(2),
    const(0.5),
    options=options("SparseToDense"),
)
case("SEGMENT_SUM", floats(4, 3), np.int32([0, 0, 1, 2]))
for kind in ("SUM", "PROD", "MAX", "MIN"):
    case(f"UNSORTED_SEGMENT_{kind}", floats(5, 3), np.int32([2, 0, -1, 2, 3]), [4])
case(
    "ONE_HOT",
    ints(2, 3, low=-1, high=5),
    const(4),
    const(2.0),
    const(-1.0),
    options=options("OneHot", axis=1),
)
case("REVERSE_SEQUENCE", X, np.int32([4, 2]), options=options("ReverseSequence", seqDim=2))
case("MATRIX_SET_DIAG", X, floats(2, 3))
case("MATRIX_SET_DIAG", floats(4, 2), floats(2))

for kind in ("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"):
    case(kind, X, [-1, 0, 2], options=options("Reducer", keepDims=kind == "MEAN"))
for kind in ("REDUCE_ANY", "REDUCE_ALL"):
    case(kind, MASK, const(1), to="bool", options=options("Reducer"))
case("MEAN", WHOLE, [1], to="int32", options=options("Reducer"))
case("ARG_MAX", X, [1], to="int64", options=options("ArgMax", outputType=4))
case("ARG_MIN", X, [-1], to="int32", options=options("ArgMin", outputType=2))
case("CUMSUM", X, const(1), options=options("Cumsum", exclusive=True, reverse=True))
case("TOPK_V2", X, const(2), to=["float32", "int32"])
case("UNIQUE", ints(12, high=5), to=["int32", "int32"], options=options("Unique"))
case("WHERE", MASK, to="int64")

STEPS = {"strideH": 2, "strideW": 1}
for padding in (SAME, VALID):
    plane = STEPS | {"padding": padding, "fusedActivationFunction": RELU6}
    volume = STEPS | {"padding": padding, "strideD": 1, "dilationDFactor": 2}
    filters, bias = const(floats(8, 3, 2, 2)), const(floats(8))
    case("CONV_2D", IMAGE, filters, bias, options=options("Conv2D", dilationWFactor=2, **plane))
    depthwise = options("DepthwiseConv2D", depthMultiplier=2, **plane)
    case("DEPTHWISE_CONV_2D", IMAGE, const(floats(1, 3, 2, 8)), bias, options=depthwise)
    case("CONV_3D", VOLUME, const(floats(2, 3, 2, 2, 8)), bias, options=options("Conv3D", **volume))
    for kind in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"):
        case(kind, IMAGE, options=options("Pool2D", filterHeight=2, filterWidth=3, **plane))
    for height in (13, 14) if padding == SAME else (15, 16):
        for shape in (const, fed):
            size = shape([2, height, 6 + padding, 8])
            back = options("TransposeConv", **plane)
            case("TRANSPOSE_CONV", size, const(floats(8, 3, 2, 4)), IMAGE, bias, options=back)
    size = [1, 5, 8, 6, 8] if padding == SAME else [1, 7, 9, 7, 8]
    filters = const(floats(2, 3, 2, 8, 2))
    case("CONV_3D_TRANSPOSE", size, filters, VOLUME, bias, options=options("Conv3D", **volume))
for keep in (False, True):
    dense = options("FullyConnected", keepNumDims=keep, fusedActivationFunction=RELU)
    case("FULLY_CONNECTED", X, const(floats(5, 4)), const(floats(5)), options=dense)
case("FULLY_CONNECTED", X, floats(5, 12), None, options=options("FullyConnected"))
case("BATCH_MATMUL", X, floats(1, 5, 3), options=options("BatchMatMul", adjX=True, adjY=True))
for mode in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
    case("RESIZE_BILINEAR", IMAGE, [10, 4], options=options("ResizeBilinear", **mode))
    case(
        "RESIZE_NEAREST_NEIGHBOR", IMAGE, [10, 4], options=options("ResizeNearestNeighbor", **mode)
    )
case("SOFTMAX", X, options=options("Softmax", beta=0.7))
case("L2_NORMALIZATION", X * np.float32([1, 1e-8]).reshape(2, 1, 1), options=options("L2Norm"))
local = options("LocalResponseNormalization", radius=1, bias=2.0, alpha=0.5, beta=0.75)
case("LOCAL_RESPONSE_NORMALIZATION", IMAGE, options=local)

case("RFFT2D", X, [4, 2], to="complex64")
case(
    "AudioSpectrogram",
    floats(90, 2),
    options={"window_size": 20, "stride": 7, "magnitude_squared": True},
)
BANDS = {"upper_frequency_limit": 4000, "lower_frequency_limit": 20, "filterbank_channel_count": 9}
case("Mfcc", floats(1, 3, 65, low=0.1), [16000], options=BANDS | {"dct_coefficient_count": 5})

LIMITS = (const(11), const(0.3), const(0.2))
case("NON_MAX_SUPPRESSION_V4", BOXES, SCORES, *LIMITS, to=["int32", "int32"])
for sigma in (0.0, 0.5):
    case(
        "NON_MAX_SUPPRESSION_V5",
        BOXES,
        SCORES,
        *LIMITS,
        const(sigma),
        to=["int32", "float32", "int32"],
    )
HALVES = np.float32([[0, 0, 1, 1], [0, 0, 1, 2]])
case(
    "NON_MAX_SUPPRESSION_V4", HALVES, SCORES[:2], const(2), const(0.5), const(0.0), to=["int32"] * 2
)
for regular in (False, True):
    detector = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0, "num_classes": 3}
    detector |= {"max_detections": 4, "max_classes_per_detection": 1, "detections_per_class": 2}
    detector |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.5, "use_regular_nms": regular}
    inputs = (floats(1, 12, 4), floats(1, 12, 4, low=0, seed=1), const(BOXES))
    case("TFLite_Detection_PostProcess", *inputs, to=["float32"] * 4, options=detector)

slices = {"offsetDims": [1, 2], "collapsedSliceDims": [0], "startIndexMap": [0, 2]}
slices = options("StablehloGather", indexVectorDim=1, sliceSizes=[1, 3, 2], **slices)
case("STABLEHLO_GATHER", X, np.int32([[1, 3], [0, 1]]), to=result(shape=[2, 3, 2]), options=slices)
edges = {"edgePaddingLow": [1, -1, 0], "edgePaddingHigh": [0, 2, -1], "interiorPadding": [0, 1, 2]}
case("STABLEHLO_PAD", X, const(0.5), options=options("StablehloPad", **edges))
window = [const(sizes, "int64") for sizes in ([1, 2, 2], [1, 1, 2], [1, 2, 1])]
case("REDUCE_WINDOW", X, const(0.0), *window, options=options("ReduceWindow", reduceFunction=1))
for algorithm in (1, 2):
    bits = [result("uint64", shape=[2]), result("uint32", shape=[3, 5])]
    generator = options("StablehloRngBitGenerator", algorithm=algorithm)
    case("STABLEHLO_RNG_BIT_GENERATOR", np.uint64([7 << 40, 99]), to=bits, options=generator)
