// RUN: lathe opt %s --drop-loop-values | FileCheck %s

// CHECK-LABEL: @unchanged
// CHECK-NEXT: return %arg0
func.func @unchanged(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %r:2 = lathe.while(%zero, %a) : (tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<4xf32>) {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %go = lathe.binary "less" %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    lathe.yield %go : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %j = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    lathe.yield %j, %x : tensor<i32>, tensor<4xf32>
  }
  return %r#1 : tensor<4xf32>
}

// CHECK-LABEL: @unused
// CHECK: lathe.while(%{{[a-z0-9]+}}) : (tensor<i32>)
// CHECK-NOT: "cos"
func.func @unused(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: tensor<i32>) -> tensor<i32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %r:2 = lathe.while(%zero, %a) : (tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<4xf32>) {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %go = lathe.binary "less" %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    lathe.yield %go : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %j = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %y = lathe.unary "cos" %x : (tensor<4xf32>) -> tensor<4xf32>
    lathe.yield %j, %y : tensor<i32>, tensor<4xf32>
  }
  return %r#0 : tensor<i32>
}
