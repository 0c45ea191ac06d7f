// For each op, whether ncnn takes it as it is, and the layers that it then becomes.
#pragma once

#include "ir/Build.h"
#include "ncnn/write/Writer.h"
#include "passes/Legalize.h"

namespace lathe::ncnn {

struct Route {
  std::function<Verdict(mlir::Operation *)> judge;
  std::function<void(mlir::Operation *, Writer &)> write;
};

struct Routes : llvm::StringMap<Route> {
  /// An op with no `write` is never legal.
  template <typename Op> void add(Verdict (*judge)(Op), void (*write)(Op, Writer &) = nullptr) {
    (*this)[Op::getOperationName()] = {
        [=](mlir::Operation *op) { return judge(llvm::cast<Op>(op)); },
        [=](mlir::Operation *op, Writer &writer) { write(llvm::cast<Op>(op), writer); }};
  }
};

void addElementwise(Routes &routes);
void addMovement(Routes &routes);
void addImages(Routes &routes);
void addProducts(Routes &routes);
void addReductions(Routes &routes);
void addRecurrent(Routes &routes);

/// Empty for a tensor that a blob can hold.
StringRef whyNoBlob(const Spec &spec);
Verdict judge(mlir::Operation *op);
/// Adds the layers of a legal op, unless an earlier layer has taken it in.
void translate(mlir::Operation *op, Writer &writer);

constexpr StringRef kNoEmptyBlobs = "ncnn has no empty blobs";
constexpr StringRef kFixShapes = "it needs a size that is unknown; fix the shapes with --input";

inline Verdict legalIf(bool isLegal, StringRef reason = "") {
  return isLegal ? Verdict::legal() : Verdict::decompose(reason.str());
}

/// The op that alone uses `x`, if it is of this kind.
template <typename Op> Op onlyUser(Val x) {
  return x.hasOneUse() ? dyn_cast<Op>(*x.user_begin()) : nullptr;
}

/// The one axis along which a constant that broadcasts to `rank` axes varies.
std::optional<int64_t> varyingAxis(Val constant, int64_t rank);

/// Adds to a layer's `params` the activation that follows its result `y`, and gives the tensor that
/// the layer then computes.
Val fuseActivation(Val y, Params &params);

/// y * scale + bias along one axis.
struct Affine {
  Tensor scale, bias;
  Val result;
};
/// Takes in the multiplication and the addition of constants along `axis` that follow `y`.
Affine fuseAffine(Val y, int64_t axis);

/// Whether the layer's own parameters can pad as `op` does.
bool hasOwnPadding(ConvOp op);
/// Whether Embed does what `op` does, if its table is constant.
bool isEmbedding(GatherOp op);

/// The input that `ids` is, as int32 and but for its shape, or null.
Val integerInput(Val ids);

} // namespace lathe::ncnn
