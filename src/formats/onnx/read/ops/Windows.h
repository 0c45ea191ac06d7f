// The attributes that convolutions and pools share. Images here have their channels last.
#pragma once

#include "formats/onnx/read/Node.h"
#include "formulas/ChannelsFirst.h"

namespace lathe::onnx {

enum class AutoPad : uint8_t { None, SameUpper, SameLower, Valid };
AutoPad autoPadOf(const Node &n);

/// An attribute with a positive number for each of `rank` axes, which are 1 if it is absent.
Ints perAxis(const Node &n, StringRef attribute, int64_t rank);
/// The strides, dilations and explicit pads.
Window givenWindow(const Node &n, int64_t rank);
/// The same with automatic padding, for windows of `extent` over `image`.
Window windowOver(const Node &n, Val image, IntsRef extent);

} // namespace lathe::onnx
