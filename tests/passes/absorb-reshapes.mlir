// RUN: lathe opt --absorb-reshapes %s | FileCheck %s

// CHECK-LABEL: @reduction_keeps_its_axes
// CHECK-NEXT: lathe.reduce sum %arg0 {axes = array<i64: 1>, keepAxes}
// CHECK-NEXT: return
func.func @reduction_keeps_its_axes(%x: tensor<2x3xf32>) -> tensor<2x1xf32> {
  %shape = lathe.constant dense<[2, 1]> : tensor<2xi32>
  %0 = lathe.reduce sum %x {axes = array<i64: 1>} : (tensor<2x3xf32>) -> tensor<2xf32>
  %1 = lathe.reshape %0, %shape : (tensor<2xf32>, tensor<2xi32>) -> tensor<2x1xf32>
  return %1 : tensor<2x1xf32>
}

// CHECK-LABEL: @activation_comes_before_the_reshape
// CHECK: lathe.clamp %arg0
// CHECK-NEXT: lathe.reshape
func.func @activation_comes_before_the_reshape(%x: tensor<2x3xf32>) -> tensor<6xf32> {
  %shape = lathe.constant dense<6> : tensor<1xi32>
  %0 = lathe.reshape %x, %shape : (tensor<2x3xf32>, tensor<1xi32>) -> tensor<6xf32>
  %1 = lathe.clamp %0 {min = 0.0, max = 6.0} : (tensor<6xf32>) -> tensor<6xf32>
  return %1 : tensor<6xf32>
}
