// The numbers that begin attributes and types. The codes of VHLO's enums are in the op table.
#pragma once

#include "support/LLVM.h"

namespace lathe::hlo {

namespace builtin {
enum Attribute : uint8_t {
  kArray = 0,
  kDictionary = 1,
  kString = 2,
  kSymbol = 4,
  kType = 6,
  kUnit = 7,
  kInteger = 8,
  kFloat = 9,
  kCallSite = 10,
  kFilePlace = 11,
  kFused = 12,
  kFusedWithMetadata = 13,
  kName = 14,
  kUnknownPlace = 15,
  kElements = 18,
  kFileRange = 22,
};
enum Type : uint8_t { kIntegerType = 0, kComplex = 9, kTensor = 13, kTuple = 15 };

constexpr std::pair<uint8_t, StringRef> kPlainTypes[] = {{1, "index"}, {3, "bf16"}, {4, "f16"},
                                                         {5, "f32"},   {6, "f64"},  {12, "none"}};
} // namespace builtin

namespace vhlo {
enum Attribute : uint8_t {
  kArray = 1,
  kBoolean = 2,
  kApiVersion = 5,
  kDictionary = 6,
  kFloat = 8,
  kInteger = 9,
  kAlias = 10,
  kString = 14,
  kElements = 15,
  kType = 17,
  kBounds = 18,
  kResultAccuracy = 20,
  kMeshReplicaGroups = 23,
};
enum Type : uint8_t {
  kComplex = 1,
  kFunction = 8,
  kTensor = 20,
  kTensorWithEncoding = 21,
  kTuple = 23,
  kQuantized = 24,
  kUnrankedTensor = 25,
  kQuantizedPerAxis = 30,
};

/// Types that have no parameters, and those whose parameters nothing here could use.
// clang-format off
constexpr std::pair<uint8_t, StringRef> kPlainTypes[] = {
    {0, "i1"}, {31, "i2"}, {10, "i4"}, {11, "i8"}, {12, "i16"}, {13, "i32"}, {14, "i64"},
    {32, "ui2"}, {15, "ui4"}, {16, "ui8"}, {17, "ui16"}, {18, "ui32"}, {19, "ui64"}, {9, "index"},
    {2, "bf16"}, {3, "f16"}, {4, "f32"}, {5, "f64"}, {34, "tf32"}, {6, "f8E4M3FN"}, {7, "f8E5M2"},
    {27, "f8E4M3FNUZ"}, {28, "f8E5M2FNUZ"}, {29, "f8E4M3B11FNUZ"}, {35, "f8E4M3"}, {36, "f8E3M4"},
    {37, "f4E2M1FN"}, {38, "f6E2M3FN"}, {39, "f6E3M2FN"}, {40, "f8E8M0FNU"}, {33, "none"},
    {22, "!stablehlo.token"}, {26, "!stablehlo.witness"}, {41, "!stablehlo.buffer"},
    {42, "!stablehlo.future"}};
// clang-format on
} // namespace vhlo

} // namespace lathe::hlo
