// RUN: lathe opt %s --fold-norms | FileCheck %s

// CHECK-LABEL: @each_layer_takes_the_scale_and_shift
// CHECK-DAG: %[[B:.*]] = lathe.constant dense<-5.0
// CHECK-DAG: %[[W:.*]] = lathe.constant dense<{{\[\[}}2.0{{.*}}, 1.2{{0*}}e+01]]>
// CHECK: lathe.dense %arg0, %[[W]], %[[B]]
// CHECK: lathe.dense %arg0
func.func @each_layer_takes_the_scale_and_shift(%x: tensor<4x2xf32>) -> (tensor<4x1xf32>, tensor<4x1xf32>) {
  %s = lathe.constant dense<[2.0, 4.0]> : tensor<2xf32>
  %b = lathe.constant dense<[1.0, -2.0]> : tensor<2xf32>
  %w = lathe.constant dense<[[1.0, 3.0]]> : tensor<1x2xf32>
  %m = lathe.binary "mul" %x, %s : (tensor<4x2xf32>, tensor<2xf32>) -> tensor<4x2xf32>
  %n = lathe.binary "add" %m, %b : (tensor<4x2xf32>, tensor<2xf32>) -> tensor<4x2xf32>
  %v = lathe.constant dense<[[5.0, 7.0]]> : tensor<1x2xf32>
  %p = lathe.dense %n, %w : (tensor<4x2xf32>, tensor<1x2xf32>) -> tensor<4x1xf32>
  %q = lathe.dense %n, %v : (tensor<4x2xf32>, tensor<1x2xf32>) -> tensor<4x1xf32>
  return %p, %q : tensor<4x1xf32>, tensor<4x1xf32>
}

// CHECK-LABEL: @a_norm_that_others_read_stays
// CHECK: %[[N:.*]] = lathe.binary "add"
// CHECK-NEXT: lathe.dense %[[N]]
func.func @a_norm_that_others_read_stays(%x: tensor<4x2xf32>) -> (tensor<4x1xf32>, tensor<4x2xf32>) {
  %s = lathe.constant dense<[2.0, 4.0]> : tensor<2xf32>
  %b = lathe.constant dense<[1.0, -2.0]> : tensor<2xf32>
  %w = lathe.constant dense<[[1.0, 3.0]]> : tensor<1x2xf32>
  %m = lathe.binary "mul" %x, %s : (tensor<4x2xf32>, tensor<2xf32>) -> tensor<4x2xf32>
  %n = lathe.binary "add" %m, %b : (tensor<4x2xf32>, tensor<2xf32>) -> tensor<4x2xf32>
  %p = lathe.dense %n, %w : (tensor<4x2xf32>, tensor<1x2xf32>) -> tensor<4x1xf32>
  return %p, %n : tensor<4x1xf32>, tensor<4x2xf32>
}

// CHECK-LABEL: @an_activation_gets_a_bound_for_each_channel
// CHECK: %[[BOUND:.*]] = lathe.constant dense<[-5.0{{0*}}e-01, 5.0{{0*}}e-01]>
// CHECK-NEXT: %[[Y:.*]] = lathe.binary "looseMax" %arg0, %[[BOUND]]
// CHECK: lathe.dense %[[Y]]
func.func @an_activation_gets_a_bound_for_each_channel(%x: tensor<4x2xf32>) -> tensor<4x1xf32> {
  %s = lathe.constant dense<[2.0, 4.0]> : tensor<2xf32>
  %b = lathe.constant dense<[1.0, -2.0]> : tensor<2xf32>
  %w = lathe.constant dense<[[1.0, 3.0]]> : tensor<1x2xf32>
  %m = lathe.binary "mul" %x, %s : (tensor<4x2xf32>, tensor<2xf32>) -> tensor<4x2xf32>
  %n = lathe.binary "add" %m, %b : (tensor<4x2xf32>, tensor<2xf32>) -> tensor<4x2xf32>
  %r = lathe.clamp %n {min = 0.0, max = 0x7FF0000000000000 : f64} : (tensor<4x2xf32>) -> tensor<4x2xf32>
  %p = lathe.dense %r, %w : (tensor<4x2xf32>, tensor<1x2xf32>) -> tensor<4x1xf32>
  return %p : tensor<4x1xf32>
}
