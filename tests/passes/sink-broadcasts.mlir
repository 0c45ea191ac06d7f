// RUN: lathe opt --sink-broadcasts %s | FileCheck %s

// CHECK-LABEL: @op_broadcasts_by_itself
// CHECK-NEXT: lathe.binary "add" %arg0, %arg1
func.func @op_broadcasts_by_itself(%x: tensor<2x3xf32>, %y: tensor<3xf32>) -> tensor<2x3xf32> {
  %shape = lathe.constant dense<[2, 3]> : tensor<2xi32>
  %0 = lathe.broadcast %y, %shape : (tensor<3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  %1 = lathe.binary "add" %x, %0 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}

// CHECK-LABEL: @result_keeps_its_shape
// CHECK: lathe.unary "exp" %arg0
// CHECK: lathe.broadcast {{.*}} -> tensor<2x3xf32>
func.func @result_keeps_its_shape(%y: tensor<3xf32>) -> tensor<2x3xf32> {
  %shape = lathe.constant dense<[2, 3]> : tensor<2xi32>
  %0 = lathe.broadcast %y, %shape : (tensor<3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  %1 = lathe.unary "exp" %0 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}

// CHECK-LABEL: @reshape_that_mixes_repeats_with_data_stays_behind
// CHECK: lathe.broadcast
// CHECK: lathe.reshape
func.func @reshape_that_mixes_repeats_with_data_stays_behind(%y: tensor<3xf32>) -> tensor<3x2xf32> {
  %wide = lathe.constant dense<[2, 3]> : tensor<2xi32>
  %tall = lathe.constant dense<[3, 2]> : tensor<2xi32>
  %0 = lathe.broadcast %y, %wide : (tensor<3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  %1 = lathe.reshape %0, %tall : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}
