// RUN: lathe opt %s --fold-control-flow | FileCheck %s

// CHECK-LABEL: @doubles
// CHECK-NOT: lathe.while
// CHECK: dense<1.024000e+03>
func.func @doubles(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %end = lathe.constant dense<10> : tensor<i32>
  %ones = lathe.constant dense<1.0> : tensor<4xf32>
  %r:2 = lathe.while(%zero, %ones) : (tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<4xf32>) {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %go = lathe.binary "less" %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    lathe.yield %go : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %j = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %y = lathe.binary "add" %x, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    lathe.yield %j, %y : tensor<i32>, tensor<4xf32>
  }
  return %r#1 : tensor<4xf32>
}

// CHECK-LABEL: @never_runs
// CHECK-NEXT: return %arg0
func.func @never_runs(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %end = lathe.constant dense<0> : tensor<i32>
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

// CHECK-LABEL: @past_the_budget
// CHECK: lathe.while
func.func @past_the_budget(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %end = lathe.constant dense<2000000000> : tensor<i32>
  %ones = lathe.constant dense<1.0> : tensor<4xf32>
  %r:2 = lathe.while(%zero, %ones) : (tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<4xf32>) {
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
