// RUN: lathe opt %s --raise | FileCheck %s

// CHECK-LABEL: @swish
// CHECK-NEXT: lathe.unary "swish"
// CHECK-NEXT: return
func.func @swish(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = lathe.unary "sigmoid" %x : (tensor<4xf32>) -> tensor<4xf32>
  %1 = lathe.binary "mul" %0, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// A bound that widens its operand is no clamp.
// CHECK-LABEL: @widening_bound
// CHECK: lathe.binary "max"
func.func @widening_bound(%x: tensor<1xf32>) -> tensor<4xf32> {
  %0 = lathe.constant dense<0.0> : tensor<4xf32>
  %1 = lathe.binary "max" %x, %0 : (tensor<1xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
