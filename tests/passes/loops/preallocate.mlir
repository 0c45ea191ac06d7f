// RUN: lathe opt %s --preallocate-growing-values | FileCheck %s

// CHECK-LABEL: @appends
// CHECK-SAME: -> tensor<4004xf32>
// CHECK: lathe.while
// CHECK: lathe.update_slice
func.func @appends(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: tensor<i32>) -> tensor<?xf32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %end = lathe.constant dense<1000> : tensor<i32>
  %r:2 = lathe.while(%zero, %a) : (tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<?xf32>) {
  ^bb0(%i: tensor<i32>, %x: tensor<?xf32>):
    %go = lathe.binary "less" %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    lathe.yield %go : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %x: tensor<?xf32>):
    %j = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %y = lathe.concat %x, %b {axis = 0 : i64} : (tensor<?xf32>, tensor<4xf32>) -> tensor<?xf32>
    lathe.yield %j, %y : tensor<i32>, tensor<?xf32>
  }
  return %r#1 : tensor<?xf32>
}
