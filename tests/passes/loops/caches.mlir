// RUN: lathe opt %s --batch-unrolled-steps --scatter-by-slices --split-stacked-caches --group-query-heads | FileCheck %s

// CHECK-LABEL: @unrolled
// CHECK: lathe.dense {{.*}} -> tensor<1x3x5xf32>
// CHECK-NOT: lathe.dense
// CHECK: return
func.func @unrolled(%xs: tensor<3x4xf32>) -> (tensor<1x5xf32>, tensor<1x5xf32>, tensor<1x5xf32>) {
  %w = lathe.constant dense<2.0> : tensor<5x4xf32>
  %size = lathe.constant dense<[1, 4]> : tensor<2xi32>
  %at0 = lathe.constant dense<[0, 0]> : tensor<2xi32>
  %x0 = lathe.slice %xs, %at0, %size {strides = array<i64: 1, 1>} : (tensor<3x4xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x4xf32>
  %y0 = lathe.dense %x0, %w : (tensor<1x4xf32>, tensor<5x4xf32>) -> tensor<1x5xf32>
  %at1 = lathe.constant dense<[1, 0]> : tensor<2xi32>
  %x1 = lathe.slice %xs, %at1, %size {strides = array<i64: 1, 1>} : (tensor<3x4xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x4xf32>
  %y1 = lathe.dense %x1, %w : (tensor<1x4xf32>, tensor<5x4xf32>) -> tensor<1x5xf32>
  %at2 = lathe.constant dense<[2, 0]> : tensor<2xi32>
  %x2 = lathe.slice %xs, %at2, %size {strides = array<i64: 1, 1>} : (tensor<3x4xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x4xf32>
  %y2 = lathe.dense %x2, %w : (tensor<1x4xf32>, tensor<5x4xf32>) -> tensor<1x5xf32>
  return %y0, %y1, %y2 : tensor<1x5xf32>, tensor<1x5xf32>, tensor<1x5xf32>
}

// CHECK-LABEL: @one_row
// CHECK-NOT: lathe.scatter
// CHECK: lathe.select
// CHECK: lathe.update_slice
func.func @one_row(%cache: tensor<8x4xf32>, %row: tensor<4xf32>, %at: tensor<1xi32>) -> tensor<8x4xf32> {
  %y = lathe.scatter "replace" %cache, %row, %at : (tensor<8x4xf32>, tensor<4xf32>, tensor<1xi32>) -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}

// CHECK-LABEL: @layers
// CHECK-COUNT-2: lathe.update_slice {{.*}} -> tensor<1x8xf32>
// CHECK: lathe.concat {{.*}} -> tensor<2x8xf32>
func.func @layers(%cache: tensor<2x8xf32>, %x: tensor<1x1xf32>) -> (tensor<2x8xf32>, tensor<1x8xf32>) {
  %first = lathe.constant dense<[0, 3]> : tensor<2xi32>
  %second = lathe.constant dense<[1, 3]> : tensor<2xi32>
  %origin = lathe.constant dense<0> : tensor<2xi32>
  %size = lathe.constant dense<[1, 8]> : tensor<2xi32>
  %a = lathe.update_slice %cache, %x, %first : (tensor<2x8xf32>, tensor<1x1xf32>, tensor<2xi32>) -> tensor<2x8xf32>
  %seen = lathe.slice %a, %origin, %size {strides = array<i64: 1, 1>} : (tensor<2x8xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x8xf32>
  %b = lathe.update_slice %a, %x, %second : (tensor<2x8xf32>, tensor<1x1xf32>, tensor<2xi32>) -> tensor<2x8xf32>
  return %b, %seen : tensor<2x8xf32>, tensor<1x8xf32>
}

// CHECK-LABEL: @grouped
// CHECK-NOT: lathe.broadcast
// CHECK: lathe.matmul {{.*}} (tensor<2x3x4xf32>, tensor<2x4x9xf32>)
func.func @grouped(%q: tensor<6x1x4xf32>, %k: tensor<2x1x4x9xf32>) -> tensor<6x1x9xf32> {
  %wide = lathe.constant dense<[2, 3, 4, 9]> : tensor<4xi32>
  %flat = lathe.constant dense<[6, 4, 9]> : tensor<3xi32>
  %copies = lathe.broadcast %k, %wide : (tensor<2x1x4x9xf32>, tensor<4xi32>) -> tensor<2x3x4x9xf32>
  %heads = lathe.reshape %copies, %flat : (tensor<2x3x4x9xf32>, tensor<3xi32>) -> tensor<6x4x9xf32>
  %y = lathe.matmul %q, %heads : (tensor<6x1x4xf32>, tensor<6x4x9xf32>) -> tensor<6x1x9xf32>
  return %y : tensor<6x1x9xf32>
}
