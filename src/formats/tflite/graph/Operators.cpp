// The operands and options of the operator that each computation becomes.
#include "formats/tflite/graph/Translator.h"
#include "formats/tflite/legalize/Routes.h"
#include "formats/tflite/legalize/Updates.h"

namespace lathe::tflite::writer {
namespace {

using namespace schema;

constexpr auto kFused = &writer::Operator::activation;
constexpr auto kBiasType = &writer::Operator::biasType;
constexpr auto kIsHybrid = &writer::Operator::isHybrid;

/// For an op whose operands are the kernel's.
OptionTable plainOptions(mlir::Operation *op) {
  return llvm::TypeSwitch<mlir::Operation *, OptionTable>(op)
      .Case([](ShapeOp) { return optionsOf(CreateShapeOptions, TensorType::INT32); })
      .Case([](UniqueOp) { return optionsOf(CreateUniqueOptions, TensorType::INT32); })
      .Case([](ConcatOp op) {
        return optionsOf(CreateConcatenationOptions, op.getAxis(), Activation::NONE);
      })
      .Case([](GatherOp op) {
        return optionsOf(CreateGatherOptions, op.getAxis(), op.getBatchAxes());
      })
      .Case([](SoftmaxOp op) {
        return op.getLogarithm() ? OptionTable() : optionsOf(CreateSoftmaxOptions, 1);
      })
      .Case([](MatMulOp op) {
        return optionsOf(CreateBatchMatMulOptions, op.getTransposeLhs(), op.getTransposeRhs(),
                         false);
      })
      .Case([](DepthToSpaceOp op) { return optionsOf(CreateDepthToSpaceOptions, op.getBlock()); })
      .Case([](SpaceToDepthOp op) { return optionsOf(CreateSpaceToDepthOptions, op.getBlock()); })
      .Case([](LocalNormOp op) {
        return optionsOf(CreateLocalResponseNormalizationOptions, op.getRadius(), op.getBias(),
                         op.getAlpha(), op.getBeta());
      })
      .Default(OptionTable());
}

OptionTable arithmeticOptions(Code code) {
  switch (code) {
  case Code::ADD:
    return optionsOf(CreateAddOptions, kFused, false);
  case Code::SUB:
    return optionsOf(CreateSubOptions, kFused, false);
  case Code::MUL:
    return optionsOf(CreateMulOptions, kFused);
  case Code::DIV:
    return optionsOf(CreateDivOptions, kFused);
  case Code::REDUCE_MAX:
  case Code::REDUCE_MIN:
    return optionsOf(CreateReducerOptions, false);
  case Code::STRIDED_SLICE:
    return optionsOf(CreateStridedSliceOptions, 0, 0, 0, 0, 0, false);
  default:
    return {};
  }
}

} // namespace

Id Translator::transposed(Id source, IntsRef perm) {
  Id result = temporary(subgraph[source].dtype, pick(subgraph[source].shape, perm));
  add(Code::TRANSPOSE, {source, ints(perm)}, {result});
  return result;
}

/// Convolution kernels, and XNNPACK's, need a bias.
Id Translator::biasOf(Val bias, int64_t channels) {
  return bias ? read(bias)
              : subgraph.addConstant(lathe::Tensor::zeros(DType::F32, channels), name + "/bias");
}

void Translator::translate(UnaryOp op, Code code) {
  bool isTanhForm = op.getFunction() == Unary::GeluTanh;
  finish(op, code, {read(op.getInput())},
         code == Code::GELU ? optionsOf(CreateGeluOptions, isTanhForm) : OptionTable());
}

void Translator::translate(BinaryOp op, Code code) {
  Val x = op.getLhs(), y = op.getRhs();
  if (code == Code::LEAKY_RELU) {
    finish(op, code, {read(x)}, optionsOf(CreateLeakyReluOptions, y.splat().value()));
    return;
  }
  // These kernels keep a NaN in their second operand.
  if ((code == Code::MAXIMUM || code == Code::MINIMUM) && y.constant())
    std::swap(x, y);
  finish(op, code, {read(x), read(y)}, arithmeticOptions(code));
}

void Translator::translate(ReshapeOp op, Code code) {
  Val result = op.getResult();
  Id source = read(op.getInput());
  if (isSpeltByConstant(result.shape()))
    reshaped(source, result.shape(), declare(result));
  else
    finish(op, code, {source, read(op.getShape())});
}

void Translator::translate(SliceOp op, Code code) {
  Val x = op.getInput(), result = op.getResult();
  Dims starts = Val(op.getStarts()).spec().elements();
  Ints sizes(result.shape());
  for (auto [axis, size] : llvm::enumerate(sizes))
    if (size == kUnknown && starts[axis] + result.dim(axis) == x.dim(axis))
      size = -1;
  finish(op, code,
         {read(x), read(op.getStarts()),
          llvm::is_contained(sizes, kUnknown) ? read(op.getSizes()) : ints(sizes)});
}

void Translator::translate(PadOp op, Code code) {
  Val x = op.getInput(), fill = op.getFill();
  std::optional<Ints> low = Val(op.getLow()).ints(), high = Val(op.getHigh()).ints();
  Id amounts = kAbsent;
  if (low && high) {
    auto rows = lathe::Tensor::of<int64_t>(join(*low, *high), {2, x.rank()}).cast(DType::I32);
    amounts = subgraph.addConstant(rows.transpose({1, 0}), name + "/amounts");
  } else {
    amounts = temporary(DType::I32, {x.rank(), 2});
    add(Code::PACK, {read(op.getLow()), read(op.getHigh())}, {amounts},
        optionsOf(CreatePackOptions, 2, 1));
  }
  if (code == Code::MIRROR_PAD)
    finish(op, code, {read(x), amounts},
           optionsOf(CreateMirrorPadOptions, op.getMode() == PadMode::Reflect
                                                 ? MirrorPadMode::REFLECT
                                                 : MirrorPadMode::SYMMETRIC));
  else if (code == Code::PAD)
    finish(op, code, {read(x), amounts});
  else
    finish(op, code, {read(x), amounts, read(fill)});
}

void Translator::translate(ConvOp op, Code code) {
  Val filter = op.getFilter();
  IntsRef strides = op.getStrides(), dilations = op.getDilations();
  int64_t channels = filter.shape().front(), groups = op.getGroups();
  Id x = read(op.getInput()), weights = read(filter), bias = biasOf(op.getBias(), channels);
  Padding padding = *paddingOf(op);
  if (code == Code::CONV_3D) {
    finish(op, code, {x, transposed(weights, {1, 2, 3, 4, 0}), bias},
           optionsOf(CreateConv3DOptions, padding, strides[0], strides[2], strides[1], kFused,
                     dilations[0], dilations[2], dilations[1]));
  } else if (code == Code::DEPTHWISE_CONV_2D) {
    finish(op, code, {x, transposed(weights, {3, 1, 2, 0}), bias},
           optionsOf(CreateDepthwiseConv2DOptions, padding, strides[1], strides[0],
                     channels / groups, kFused, dilations[1], dilations[0]))
        .version = dilations[0] * dilations[1] > 1 ? 2 : 1;
  } else {
    // Only the input's channels tell a reader that there are groups.
    if (groups > 1)
      subgraph[x].shape.back() = groups * filter.shape().back();
    finish(op, code, {x, weights, bias},
           optionsOf(CreateConv2DOptions, padding, strides[1], strides[0], kFused, dilations[1],
                     dilations[0], kBiasType))
        .version = groups > 1 ? 6 : 1;
  }
}

void Translator::translate(ConvTransposeOp op, Code code) {
  Val filter = op.getFilter(), result = op.getResult();
  IntsRef strides = op.getStrides();
  Id x = read(op.getInput()), shape = kAbsent;
  if (result.isStatic()) {
    shape = ints(result.shape());
  } else {
    // Each size of the result is a multiple of the input's, plus a constant.
    Ints extra{0, 0, 0, filter.shape().front()};
    for (int64_t axis : range(2))
      extra[axis + 1] =
          filter.shape()[axis + 1] - strides[axis] - op.getLow()[axis] - op.getHigh()[axis];
    Id sizes = sizesOf(x, 4), scaled = temporary(DType::I32, 4);
    shape = temporary(DType::I32, 4);

    add(Code::MUL, {sizes, ints({1, strides[0], strides[1], 0})}, {scaled},
        arithmeticOptions(Code::MUL));
    add(Code::ADD, {scaled, ints(extra)}, {shape}, arithmeticOptions(Code::ADD));
  }
  Ids inputs{shape, read(filter), x};
  if (op.getBias())
    inputs.push_back(read(op.getBias()));
  finish(op, code, inputs,
         optionsOf(CreateTransposeConvOptions, *paddingOf(op), strides[1], strides[0], kFused,
                   TensorType::FLOAT32))
      // The GPU accelerator leaves this version to the CPU.
      .version = result.isStatic() && !isCutRightlyOnGpu(op) ? 4 : 1;
}

void Translator::translate(PoolOp op, Code code) {
  IntsRef strides = op.getStrides(), extent = op.getExtent();
  finish(op, code, {read(op.getInput())},
         optionsOf(CreatePool2DOptions, *paddingOf(op), strides[1], strides[0], extent[1],
                   extent[0], kFused));
}

void Translator::translate(ResizeOp op, Code code) {
  bool corners = op.getCoordinates() == Coordinates::AlignCorners;
  bool centers = op.getCoordinates() == Coordinates::HalfPixel;
  bool isLinear = code == Code::RESIZE_BILINEAR;
  finish(op, code, readAll(op->getOperands()),
         isLinear ? optionsOf(CreateResizeBilinearOptions, corners, centers)
                  : optionsOf(CreateResizeNearestNeighborOptions, corners, centers))
      .version = centers || (corners && !isLinear) ? 3 : 1;
}

void Translator::translate(DenseOp op, Code code) {
  bool keepsAxes = Val(op.getInput()).rank() != 2;
  Ids inputs = readAll(op->getOperands());
  inputs.resize(3, kAbsent);
  finish(op, code, inputs,
         optionsOf(CreateFullyConnectedOptions, kFused, FullyConnectedOptionsWeightsFormat::DEFAULT,
                   keepsAxes, kIsHybrid, kBiasType,
                   flatbuffers::Offset<flatbuffers::Vector<uint8_t>>()))
      .version = keepsAxes ? 5 : 1;
}

void Translator::translate(RandomOp op, Code code) {
  Ids shape{read(op.getShape())};
  if (options.customRandom)
    finish(op, Code::CUSTOM, shape).customCode =
        code == Code::RANDOM_UNIFORM ? "RandomUniform" : "RandomStandardNormal";
  else if (keepsSeeds(op))
    finish(op, code, shape, optionsOf(CreateRandomOptions, op.getSeed(), op.getSeed2()));
  else
    finish(op, code, shape, optionsOf(CreateRandomOptions, int64_t{0}, int64_t{0}));
}

void Translator::translateCustom(CustomOp op) {
  if (std::optional<Code> code = builtinCodeOf(op))
    finish(op, *code, readAll(op.getInputs()), arithmeticOptions(*code));
  else
    translateForeign(op);
}

void Translator::translateComputation(mlir::Operation *op) {
  if (op->hasTrait<Composite>())
    return translateComposite(op);
  Code code = kernelFor(op).value();
  Val x = op->getOperand(0);
  auto scalar = [&](int64_t value) {
    return subgraph.addConstant(lathe::Tensor::scalar(DType::I32, value), name + "/int");
  };
  auto onlyElement = [&](Val vector) {
    std::optional<Ints> known = vector.ints();
    return known ? scalar(known->front()) : reshaped(read(vector), {}, temporary(DType::I32, {}));
  };
  llvm::TypeSwitch<mlir::Operation *>(op)
      .Case<UnaryOp, BinaryOp, ReshapeOp, SliceOp, PadOp, ConvOp, ConvTransposeOp, PoolOp, ResizeOp,
            DenseOp, RandomOp>([&](auto op) { translate(op, code); })
      .Case([&](QuantizeOp op) {
        subgraph[finish(op, code, {read(x)}).outputs[0]].quantization = quantizationOf(op);
      })
      .Case([&](DequantizeOp op) { finish(op, code, {read(x, quantizationOf(op))}); })
      .Case([&](ShapeOp op) { finish(op, code, {slotOf(x)}, plainOptions(op)); })
      .Case([&](IotaOp op) { finish(op, code, {scalar(0), onlyElement(x), scalar(1)}); })
      .Case([&](TopKOp op) { finish(op, code, {read(x), onlyElement(op.getCount())}); })
      .Case([&](TransposeOp op) { finish(op, code, {read(x), ints(op.getPerm())}); })
      .Case([&](ReverseOp op) { finish(op, code, {read(x), ints(op.getAxes())}); })
      .Case([&](ReduceOp op) {
        finish(op, code, {read(x), ints(op.getAxes())},
               optionsOf(CreateReducerOptions, op.getKeepAxes()));
      })
      .Case([&](ArgReduceOp op) {
        finish(op, code, {read(x), scalar(op.getAxis())},
               code == Code::ARG_MAX ? optionsOf(CreateArgMaxOptions, TensorType::INT32)
                                     : optionsOf(CreateArgMinOptions, TensorType::INT32));
      })
      .Case([&](ScanOp op) {
        // The GPU accelerator ignores both options, and misplaces the first of fewer than four
        // axes. It leaves the operator to the CPU if the axis is computed.
        Id axis = scalar(op.getAxis());
        if (op.getExclusive() || op.getBackwards() || (op.getAxis() == 0 && x.rank() < 4))
          axis = copy(axis);
        finish(op, code, {read(x), axis},
               optionsOf(CreateCumsumOptions, op.getExclusive(), op.getBackwards()));
      })
      .Case([&](UpdateSliceOp op) {
        Ids inputs = readAll(op->getOperands());
        bool isWide = op->hasAttr(kWideStarts);
        if (isWide) {
          Id starts = std::exchange(inputs[2], temporary(DType::I64, x.rank()));
          add(Code::CAST, {starts}, {inputs[2]});
        }
        finish(op, code, inputs).version = isWide ? 2 : 1;
      })
      .Case<SpaceToBatchOp, BatchToSpaceOp>([&](auto op) {
        auto margins = lathe::Tensor::zeros(DType::I32, {x.rank() - 2, 2});
        finish(op, code,
               {read(x), ints(op.getBlock()), subgraph.addConstant(margins, name + "/margins")})
            .version = x.rank() == 4 ? 1 : 3;
      })
      .Case([&](GatherOp op) {
        finish(op, code, readAll(op->getOperands()), plainOptions(op)).version =
            op.getBatchAxes() > 0 ? 5 : 1;
      })
      .Default([&](mlir::Operation *) {
        finish(op, code, readAll(op->getOperands()), plainOptions(op));
      });
}

} // namespace lathe::tflite::writer
