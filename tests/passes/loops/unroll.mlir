// RUN: lathe opt %s --unroll-small-loops | FileCheck %s

// CHECK-LABEL: @short
// CHECK-NOT: lathe.while
// CHECK-COUNT-3: "cos"
// CHECK-NEXT: return
func.func @short(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %end = lathe.constant dense<3> : tensor<i32>
  %r:2 = lathe.while(%zero, %a) : (tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<4xf32>) {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %go = lathe.binary "less" %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    lathe.yield %go : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %j = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %y = lathe.unary "cos" %x : (tensor<4xf32>) -> tensor<4xf32>
    lathe.yield %j, %y : tensor<i32>, tensor<4xf32>
  }
  return %r#1 : tensor<4xf32>
}

// CHECK-LABEL: @long
// CHECK: lathe.while
func.func @long(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %end = lathe.constant dense<300> : tensor<i32>
  %r:2 = lathe.while(%zero, %a) : (tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<4xf32>) {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %go = lathe.binary "less" %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    lathe.yield %go : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %j = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %y = lathe.unary "cos" %x : (tensor<4xf32>) -> tensor<4xf32>
    lathe.yield %j, %y : tensor<i32>, tensor<4xf32>
  }
  return %r#1 : tensor<4xf32>
}
