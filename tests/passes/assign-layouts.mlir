// RUN: lathe opt --assign-layouts %s | FileCheck %s

// CHECK-LABEL: @transposes_cancel_around_math_and_concat
// CHECK-NOT: lathe.transpose
// CHECK: lathe.concat {{.*}} {axis = 1
// CHECK-NOT: lathe.transpose
// CHECK: return
func.func @transposes_cancel_around_math_and_concat(%x: tensor<2x3xf32>, %y: tensor<2x4xf32>) -> tensor<2x7xf32> {
  %scale = lathe.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %0 = lathe.transpose %x {perm = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = lathe.binary "mul" %0, %scale : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %2 = lathe.transpose %y {perm = array<i64: 1, 0>} : (tensor<2x4xf32>) -> tensor<4x2xf32>
  %3 = lathe.concat %1, %2 {axis = 0} : (tensor<3x2xf32>, tensor<4x2xf32>) -> tensor<7x2xf32>
  %4 = lathe.transpose %3 {perm = array<i64: 1, 0>} : (tensor<7x2xf32>) -> tensor<2x7xf32>
  return %4 : tensor<2x7xf32>
}

// CHECK-LABEL: @no_transpose_is_added
// CHECK-NEXT: lathe.transpose %arg0
// CHECK-NEXT: lathe.binary
// CHECK-NEXT: return
func.func @no_transpose_is_added(%x: tensor<2x3xf32>, %y: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = lathe.transpose %x {perm = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = lathe.binary "add" %0, %y : (tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// No one op can move alone without adding a transpose.
// CHECK-LABEL: @ops_move_together
// CHECK-NOT: lathe.transpose
// CHECK: return
func.func @ops_move_together(%x: tensor<20x30xf32>) -> tensor<20x30xf32> {
  %0 = lathe.transpose %x {perm = array<i64: 1, 0>} : (tensor<20x30xf32>) -> tensor<30x20xf32>
  %1 = lathe.unary "sin" %0 : (tensor<30x20xf32>) -> tensor<30x20xf32>
  %2 = lathe.unary "cos" %0 : (tensor<30x20xf32>) -> tensor<30x20xf32>
  %3 = lathe.binary "mul" %1, %2 : (tensor<30x20xf32>, tensor<30x20xf32>) -> tensor<30x20xf32>
  %4 = lathe.transpose %3 {perm = array<i64: 1, 0>} : (tensor<30x20xf32>) -> tensor<20x30xf32>
  return %4 : tensor<20x30xf32>
}

// CHECK-LABEL: @the_smallest_tensor_is_transposed
// CHECK: lathe.transpose {{.*}} -> tensor<30x20xi8>
// CHECK-NEXT: lathe.cast
// CHECK-NEXT: return
func.func @the_smallest_tensor_is_transposed(%x: tensor<20x30xi8>) -> tensor<30x20xf32> {
  %0 = lathe.cast "float32" %x : (tensor<20x30xi8>) -> tensor<20x30xf32>
  %1 = lathe.transpose %0 {perm = array<i64: 1, 0>} : (tensor<20x30xf32>) -> tensor<30x20xf32>
  return %1 : tensor<30x20xf32>
}
