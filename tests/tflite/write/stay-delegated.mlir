// RUN: lathe opt %s --stay-delegated | FileCheck %s

// CHECK-LABEL: @six_parts_are_joined_in_two_steps
// CHECK: %[[TWO:.*]] = lathe.concat %arg0, %arg0 {
// CHECK-NEXT: lathe.concat %[[TWO]], %arg0, %arg0, %arg0, %arg0 {
func.func @six_parts_are_joined_in_two_steps(%x: tensor<1024xf32>) -> tensor<6144xf32> {
  %y = lathe.concat %x, %x, %x, %x, %x, %x {axis = 0} : (tensor<1024xf32>, tensor<1024xf32>, tensor<1024xf32>, tensor<1024xf32>, tensor<1024xf32>, tensor<1024xf32>) -> tensor<6144xf32>
  return %y : tensor<6144xf32>
}

// CHECK-LABEL: @a_cube_is_two_products
// CHECK: lathe.unary "square" %arg0
// CHECK-NEXT: lathe.binary "mul"
func.func @a_cube_is_two_products(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %c = lathe.constant dense<3.0> : tensor<f32>
  %y = lathe.binary "pow" %x, %c : (tensor<4096xf32>, tensor<f32>) -> tensor<4096xf32>
  return %y : tensor<4096xf32>
}
