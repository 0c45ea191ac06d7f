// RUN: lathe opt %s --hoist-loop-invariants | FileCheck %s

// CHECK-LABEL: @what_may_fail_stays
// CHECK: "exp"
// CHECK: lathe.while
// CHECK: lathe.gather
func.func @what_may_fail_stays(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %r:2 = lathe.while(%zero, %a) : (tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<4xf32>) {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %go = lathe.binary "less" %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    lathe.yield %go : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %j = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %e = lathe.unary "exp" %b : (tensor<4xf32>) -> tensor<4xf32>
    %g = lathe.gather %e, %n {axis = 0 : i64, batchAxes = 0 : i64} : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
    %y = lathe.binary "mul" %x, %g : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    lathe.yield %j, %y : tensor<i32>, tensor<4xf32>
  }
  return %r#1 : tensor<4xf32>
}

// CHECK-LABEL: @unless_the_loop_runs
// CHECK: lathe.gather
// CHECK: lathe.while
// CHECK: "mul"
func.func @unless_the_loop_runs(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %end = lathe.constant dense<9> : tensor<i32>
  %r:2 = lathe.while(%zero, %a) : (tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<4xf32>) {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %go = lathe.binary "less" %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    lathe.yield %go : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %j = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %e = lathe.unary "exp" %b : (tensor<4xf32>) -> tensor<4xf32>
    %g = lathe.gather %e, %n {axis = 0 : i64, batchAxes = 0 : i64} : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
    %y = lathe.binary "mul" %x, %g : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    lathe.yield %j, %y : tensor<i32>, tensor<4xf32>
  }
  return %r#1 : tensor<4xf32>
}

// CHECK-LABEL: @random_values_stay
// CHECK: lathe.while
// CHECK: lathe.random
func.func @random_values_stay(%a: tensor<4xf32>, %b: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %end = lathe.constant dense<9> : tensor<i32>
  %shape = lathe.constant dense<4> : tensor<1xi32>
  %r:2 = lathe.while(%zero, %a) : (tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<4xf32>) {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %go = lathe.binary "less" %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    lathe.yield %go : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %x: tensor<4xf32>):
    %j = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %y = lathe.random uniform %shape {seed = 0 : i64, seed2 = 0 : i64} : (tensor<1xi32>) -> tensor<4xf32>
    lathe.yield %j, %y : tensor<i32>, tensor<4xf32>
  }
  return %r#1 : tensor<4xf32>
}
