// RUN: lathe opt --fold-constants %s | FileCheck %s

// CHECK-LABEL: @integers_wrap
// CHECK-NEXT: lathe.constant dense<[-128, -2]> : tensor<2xi8>
// CHECK-NEXT: return
func.func @integers_wrap() -> tensor<2xi8> {
  %a = lathe.constant dense<[1, 127]> : tensor<2xi8>
  %b = lathe.constant dense<127> : tensor<i8>
  %0 = lathe.binary "add" %a, %b : (tensor<2xi8>, tensor<i8>) -> tensor<2xi8>
  return %0 : tensor<2xi8>
}

// CHECK-LABEL: @max_keeps_nan_and_infinity_along_any_axis
// CHECK-NEXT: lathe.constant dense<[0x7FC00000, 0x7F800000, 6.000000e+00]>
func.func @max_keeps_nan_and_infinity_along_any_axis() -> tensor<3xf32> {
  %a = lathe.constant dense<[[0x7FC00000, 2.0, 3.0], [4.0, 0x7F800000, 6.0]]> : tensor<2x3xf32>
  %0 = lathe.reduce max %a {axes = array<i64: 0>} : (tensor<2x3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @activation_is_applied
// CHECK-NEXT: lathe.constant dense<{{\[\[}}0.000000e+00, 6.000000e+00]]> : tensor<1x2xf16>
// CHECK-NEXT: return
func.func @activation_is_applied() -> tensor<1x2xf16> {
  %x = lathe.constant dense<[[2.0, 3.0]]> : tensor<1x2xf16>
  %w = lathe.constant dense<[[1.0, -1.0], [2.0, 2.0]]> : tensor<2x2xf16>
  %0 = lathe.dense %x, %w : (tensor<1x2xf16>, tensor<2x2xf16>) -> tensor<1x2xf16>
  %1 = lathe.clamp %0 {min = 0.0, max = 6.0} : (tensor<1x2xf16>) -> tensor<1x2xf16>
  return %1 : tensor<1x2xf16>
}

// CHECK-LABEL: @large_tile_stays_but_its_sum_folds
// CHECK: lathe.tile
// CHECK-NEXT: lathe.constant dense<300000> : tensor<i32>
func.func @large_tile_stays_but_its_sum_folds() -> (tensor<200000xi32>, tensor<i32>) {
  %a = lathe.constant dense<[1, 2]> : tensor<2xi32>
  %n = lathe.constant dense<100000> : tensor<1xi32>
  %0 = lathe.tile %a, %n : (tensor<2xi32>, tensor<1xi32>) -> tensor<200000xi32>
  %1 = lathe.reduce sum %0 {axes = array<i64: 0>} : (tensor<200000xi32>) -> tensor<i32>
  return %0, %1 : tensor<200000xi32>, tensor<i32>
}

// CHECK-LABEL: @random_ops_are_neither_folded_nor_merged
// CHECK-COUNT-2: lathe.random
func.func @random_ops_are_neither_folded_nor_merged() -> (tensor<2xf32>, tensor<2xf32>) {
  %n = lathe.constant dense<2> : tensor<1xi32>
  %0 = lathe.random uniform %n {seed = 0, seed2 = 0} : (tensor<1xi32>) -> tensor<2xf32>
  %1 = lathe.random uniform %n {seed = 0, seed2 = 0} : (tensor<1xi32>) -> tensor<2xf32>
  return %0, %1 : tensor<2xf32>, tensor<2xf32>
}

lathe.variable @count : tensor<i32> = dense<0> : tensor<i32>

// CHECK-LABEL: @state_is_left_alone
// CHECK-NEXT: lathe.read
// CHECK-NEXT: lathe.assign
// CHECK-NEXT: lathe.read
func.func @state_is_left_alone(%x: tensor<i32>) -> (tensor<i32>, tensor<i32>) {
  %0 = lathe.read @count : tensor<i32>
  lathe.assign @count = %x : tensor<i32>
  %1 = lathe.read @count : tensor<i32>
  return %0, %1 : tensor<i32>, tensor<i32>
}

// CHECK-LABEL: @sizes_are_tracked_element_by_element
// CHECK-NOT: lathe.shape
// CHECK: lathe.constant dense<[-1, 12]>
// CHECK-NEXT: lathe.reshape {{.*}} -> tensor<?x12xf32
func.func @sizes_are_tracked_element_by_element(%x: tensor<?x3x4xf32>) -> tensor<?x?xf32> {
  %zero = lathe.constant dense<0> : tensor<1xi32>
  %one = lathe.constant dense<1> : tensor<1xi32>
  %rest = lathe.constant dense<-1> : tensor<1xi32>
  %0 = lathe.shape %x : (tensor<?x3x4xf32>) -> tensor<3xi32>
  %1 = lathe.slice %0, %zero, %one {strides = array<i64: 1>} : (tensor<3xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
  %2 = lathe.concat %1, %rest {axis = 0} : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %3 = lathe.reshape %x, %2 : (tensor<?x3x4xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  return %3 : tensor<?x?xf32>
}
