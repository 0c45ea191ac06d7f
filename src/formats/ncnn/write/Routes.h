// For each op, whether ncnn takes it as it is, and the layers that it then becomes.
#pragma once

#include "formats/ncnn/write/Writer.h"
#include "ir/build/Build.h"
#include "passes/legalize/Decisions.h"
#include "passes/legalize/Legalize.h"

namespace lathe::ncnn {

struct Route {
  std::function<Verdict(mlir::Operation *, Ranges &)> judge;
  std::function<void(mlir::Operation *, Writer &)> write;
};

struct Routes : llvm::StringMap<Route> {
  /// `judge` may take the ranges too. An op with no `write` is never legal.
  template <typename Op, typename... Known>
  void add(Verdict (*judge)(Op, Known &...), void (*write)(Op, Writer &) = nullptr) {
    (*this)[Op::getOperationName()] = {
        [=](mlir::Operation *op, [[maybe_unused]] Ranges &ranges) {
          return judge(llvm::cast<Op>(op), static_cast<Known &>(ranges)...);
        },
        [=](mlir::Operation *op, Writer &writer) { write(llvm::cast<Op>(op), writer); }};
  }
};

void addUnary(Routes &routes);
void addBinary(Routes &routes);
void addSelect(Routes &routes);
void addGather(Routes &routes);
void addMovement(Routes &routes);
void addImages(Routes &routes);
void addProducts(Routes &routes);
void addReductions(Routes &routes);
void addRecurrent(Routes &routes);
void addRulers(Routes &routes);
void addSort(Routes &routes);

/// Empty for a tensor that a blob can hold.
StringRef whyNoBlob(const Spec &spec);
Verdict judge(mlir::Operation *op, Ranges &ranges);
/// Legal if floats give the results of this arithmetic on integers.
Verdict judgeIntegers(mlir::Operation *op, Ranges &ranges);
/// For the quotient, remainder, right shift or bitwise function of integers. Else nothing.
std::optional<Verdict> judgeDigits(BinaryOp op, Ranges &ranges);
void judgeIntegerOutputs(Function function, Ranges &ranges, Unsupported &unsupported);
/// Adds the layers of a legal op, unless an earlier layer has taken it in.
void translate(mlir::Operation *op, Writer &writer);

/// The elements of a blob in which a sort or a scatter compares all pairs: 64 MiB.
constexpr double kMostPairs = 1 << 24;

constexpr StringRef kRoundsIntegers =
    "ncnn holds integers in floats, which round past 2^24; if yours stay within that, pass "
    "--allow-narrowing";
constexpr StringRef kNoEmptyBlobs = "ncnn has no empty blobs";
constexpr StringRef kTooLargeToStore = "its result is too large to be stored";
constexpr StringRef kFixShapes = "it needs a size that is unknown; fix the shapes with --input";

template <typename Op> Verdict always(Op) { return Verdict::legal(); }
inline Verdict legalIf(bool isLegal, StringRef reason = "") {
  return isLegal ? Verdict::legal() : Verdict::decompose(reason.str());
}

/// The op that alone uses `x`, if it is of this kind.
template <typename Op> Op onlyUser(Val x) {
  return x.hasOneUse() ? dyn_cast<Op>(*x.user_begin()) : nullptr;
}

bool isTestedForNan(Val x);

/// The one axis along which a constant that broadcasts to `rank` axes varies.
std::optional<int64_t> varyingAxis(Val constant, int64_t rank);

/// Adds to a layer's `params` the activation that follows its result `y`, and gives the tensor that
/// the layer then computes.
Val fuseActivation(Val y, Params &params);

/// y * scale + bias along one axis.
struct ScaleAndBias {
  Tensor scale, bias;
  Val result;
};
/// Takes in the multiplication and the addition of constants along `axis` that follow `y`.
ScaleAndBias fuseScaleAndBias(Val y, int64_t axis);

/// Adds a convolution from `x` to `y`, whose `layout` has the channels first. ncnn's kernels for
/// lines are several times slower than those for images, so a line becomes an image of one row.
void writeConvolution(Val x, Val y, IntsRef layout, StringRef type, const Params &params,
                      ArrayRef<Weight> weights, Writer &writer);

/// The window of a line, for such an image.
Window onOneRow(Window window);

/// Whether the layer's own parameters can pad as `op` does.
bool hasOwnPadding(ConvOp op);
/// A layer owns its weights. Those of an unrolled loop are stored once instead, as a blob.
inline bool isShared(Val weights) { return weights.hasNUsesOrMore(3); }

} // namespace lathe::ncnn
