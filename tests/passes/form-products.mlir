// RUN: lathe opt --form-products %s | FileCheck %s

// CHECK-LABEL: @contraction_with_weights_is_a_dense_layer
// CHECK-NEXT: lathe.constant dense<{{\[\[}}1.000000e+00, 3.000000e+00], [2.000000e+00, 4.000000e+00]]>
// CHECK-NEXT: lathe.dense %arg0
// CHECK-NEXT: return
func.func @contraction_with_weights_is_a_dense_layer(%x: tensor<4x5x2xf32>) -> tensor<4x5x2xf32> {
  %w = lathe.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %0 = lathe.contract %x, %w {lhsLabels = array<i64: 0, 1, 2>, rhsLabels = array<i64: 2, 3>, resultLabels = array<i64: 0, 1, 3>}
      : (tensor<4x5x2xf32>, tensor<2x2xf32>) -> tensor<4x5x2xf32>
  return %0 : tensor<4x5x2xf32>
}

// CHECK-LABEL: @matmul_takes_in_a_transpose
// CHECK-NEXT: lathe.matmul %arg0, %arg1 {transposeRhs}
func.func @matmul_takes_in_a_transpose(%a: tensor<2x3x4xf32>, %b: tensor<2x5x4xf32>) -> tensor<2x3x5xf32> {
  %0 = lathe.transpose %b {perm = array<i64: 0, 2, 1>} : (tensor<2x5x4xf32>) -> tensor<2x4x5xf32>
  %1 = lathe.matmul %a, %0 : (tensor<2x3x4xf32>, tensor<2x4x5xf32>) -> tensor<2x3x5xf32>
  return %1 : tensor<2x3x5xf32>
}
