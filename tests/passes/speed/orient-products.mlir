// RUN: lathe opt %s --orient-products | FileCheck %s

// CHECK-LABEL: @transposes_leave_the_last_axis
// CHECK: %[[V:.*]] = lathe.transpose %arg0 {perm = array<i64: 1, 0, 2>}
// CHECK-NEXT: %[[Y:.*]] = lathe.matmul %arg1, %[[V]] :
// CHECK-NEXT: lathe.transpose %[[Y]] {perm = array<i64: 1, 0, 2>}
func.func @transposes_leave_the_last_axis(%v: tensor<5x2x4xf32>, %p: tensor<2x3x5xf32>) -> tensor<3x2x4xf32> {
  %t = lathe.transpose %v {perm = array<i64: 1, 2, 0>} : (tensor<5x2x4xf32>) -> tensor<2x4x5xf32>
  %y = lathe.matmul %t, %p {transposeRhs} : (tensor<2x4x5xf32>, tensor<2x3x5xf32>) -> tensor<2x4x3xf32>
  %z = lathe.transpose %y {perm = array<i64: 2, 0, 1>} : (tensor<2x4x3xf32>) -> tensor<3x2x4xf32>
  return %z : tensor<3x2x4xf32>
}
