// RUN: lathe opt %s | lathe opt - --tf-flatten-islands | FileCheck %s

// CHECK-LABEL: @keeps_what_the_fetch_needs
// CHECK-NEXT: "tf.Effect"
// CHECK-NEXT: %[[Y:.*]] = "tf.Neg"(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @keeps_what_the_fetch_needs(%x: tensor<f32>) -> tensor<f32> {
  %0 = tf_executor.graph {
    %unused, %c0 = tf_executor.island wraps "tf.Abs"(%x) : (tensor<f32>) -> tensor<f32>
    %c1 = tf_executor.island wraps "tf.Effect"() : () -> ()
    %y, %c2 = tf_executor.island(%c1) {
      %n = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
      tf_executor.yield %n : tensor<f32>
    }
    tf_executor.fetch %y : tensor<f32>
  }
  return %0 : tensor<f32>
}

// CHECK-LABEL: @switch_and_merge
// CHECK-NEXT: "tf.IfRegion"(%arg1)
// CHECK-NEXT: "tf.Neg"(%arg0)
// CHECK: }, {
// CHECK-NEXT: "tf.Yield"(%arg0)
func.func @switch_and_merge(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %0 = tf_executor.graph {
    %no, %yes, %c0 = tf_executor.Switch %x, %p : tensor<f32>
    %n, %c1 = tf_executor.island wraps "tf.Neg"(%yes) : (tensor<f32>) -> tensor<f32>
    %y, %which, %c2 = tf_executor.Merge %n, %no : tensor<f32> {N = 2}
    tf_executor.fetch %y : tensor<f32>
  }
  return %0 : tensor<f32>
}

// CHECK-LABEL: @frame
// CHECK-NEXT: "tf.WhileRegion"(%arg0)
// CHECK: "tf.Less"(%arg2, %arg1)
// CHECK: }, {
// CHECK: "tf.Exp"(%arg2)
func.func @frame(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
  %0 = tf_executor.graph {
    %next, %token, %c0 = tf_executor.NextIteration.Source : tensor<f32>
    %first, %c1 = tf_executor.Enter %x frame "loop" parallel_iterations 4 : tensor<f32>
    %bound, %c2 = tf_executor.Enter %limit frame "loop" constant : tensor<f32>
    %now, %which, %c3 = tf_executor.Merge %first, %next : tensor<f32>
    %less, %c4 = tf_executor.island wraps "tf.Less"(%now, %bound) : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %go, %c5 = tf_executor.LoopCond %less : (tensor<i1>) -> (tensor<i1>, !tf_executor.control)
    %done, %more, %c6 = tf_executor.Switch %now, %go : tensor<f32>
    %grown, %c7 = tf_executor.island wraps "tf.Exp"(%more) : (tensor<f32>) -> tensor<f32>
    tf_executor.NextIteration.Sink [%token] %grown : tensor<f32>
    %y, %c8 = tf_executor.Exit %done : tensor<f32>
    tf_executor.fetch %y : tensor<f32>
  }
  return %0 : tensor<f32>
}
