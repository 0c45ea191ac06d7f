// RUN: lathe opt %s --batch-loop-steps | FileCheck %s --check-prefix=BATCH
// RUN: lathe opt %s --batch-loop-steps --unroll-stacked-layers --unroll-loop-steps | FileCheck %s --check-prefix=UNROLL
// RUN: lathe opt %s --batch-loop-steps --tile-loop-stacks | FileCheck %s --check-prefix=TILE

// BATCH-LABEL: @recurrent
// BATCH: lathe.dense
// BATCH: lathe.while
// BATCH-NOT: lathe.dense
// BATCH: lathe.update_slice
// BATCH: lathe.dense

// UNROLL-LABEL: @recurrent
// UNROLL: } do {
// UNROLL-COUNT-8: "mul" {{.*}}xf32
// UNROLL: lathe.update_slice {{.*}} -> tensor<125x8x64xf32>

// TILE-LABEL: @recurrent
// TILE-COUNT-2: lathe.while
// TILE: lathe.update_slice {{.*}} -> tensor<{{[0-9][0-9]}}x64xf32>
// TILE: lathe.update_slice {{.*}} -> tensor<{{[0-9][0-9]x[0-9][0-9]}}x64xf32>
func.func @recurrent(%xs: tensor<1000x64xf32>, %w: tensor<64x64xf32>, %first: tensor<1x64xf32>) -> tensor<1000x64xf32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %end = lathe.constant dense<1000> : tensor<i32>
  %origin = lathe.constant dense<0> : tensor<1xi32>
  %unit = lathe.constant dense<1> : tensor<1xi32>
  %r:3 = lathe.while(%zero, %first, %xs) : (tensor<i32>, tensor<1x64xf32>, tensor<1000x64xf32>) -> (tensor<i32>, tensor<1x64xf32>, tensor<1000x64xf32>) {
  ^bb0(%i: tensor<i32>, %h: tensor<1x64xf32>, %ys: tensor<1000x64xf32>):
    %go = lathe.binary "less" %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    lathe.yield %go : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %h: tensor<1x64xf32>, %ys: tensor<1000x64xf32>):
    %j = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %at = lathe.reshape %i, %unit : (tensor<i32>, tensor<1xi32>) -> tensor<1xi32>
    %starts = lathe.concat %at, %origin {axis = 0} : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %x = lathe.gather %xs, %at {axis = 0, batchAxes = 0} : (tensor<1000x64xf32>, tensor<1xi32>) -> tensor<1x64xf32>
    %p = lathe.dense %x, %w : (tensor<1x64xf32>, tensor<64x64xf32>) -> tensor<1x64xf32>
    %g = lathe.binary "mul" %p, %h : (tensor<1x64xf32>, tensor<1x64xf32>) -> tensor<1x64xf32>
    %y = lathe.dense %g, %w : (tensor<1x64xf32>, tensor<64x64xf32>) -> tensor<1x64xf32>
    %more = lathe.update_slice %ys, %y, %starts : (tensor<1000x64xf32>, tensor<1x64xf32>, tensor<2xi32>) -> tensor<1000x64xf32>
    lathe.yield %j, %g, %more : tensor<i32>, tensor<1x64xf32>, tensor<1000x64xf32>
  }
  return %r#2 : tensor<1000x64xf32>
}

// The last step is out of range, so the rows are no sequence.
// BATCH-LABEL: @too_far
// BATCH-NOT: lathe.dense
// BATCH: lathe.while
// BATCH-COUNT-2: lathe.dense
func.func @too_far(%xs: tensor<20x4xf32>, %w: tensor<4x4xf32>, %first: tensor<1x4xf32>) -> tensor<20x4xf32> {
  %zero = lathe.constant dense<0> : tensor<i32>
  %one = lathe.constant dense<1> : tensor<i32>
  %end = lathe.constant dense<21> : tensor<i32>
  %origin = lathe.constant dense<0> : tensor<1xi32>
  %unit = lathe.constant dense<1> : tensor<1xi32>
  %r:3 = lathe.while(%zero, %first, %xs) : (tensor<i32>, tensor<1x4xf32>, tensor<20x4xf32>) -> (tensor<i32>, tensor<1x4xf32>, tensor<20x4xf32>) {
  ^bb0(%i: tensor<i32>, %h: tensor<1x4xf32>, %ys: tensor<20x4xf32>):
    %go = lathe.binary "less" %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    lathe.yield %go : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %h: tensor<1x4xf32>, %ys: tensor<20x4xf32>):
    %j = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %at = lathe.reshape %i, %unit : (tensor<i32>, tensor<1xi32>) -> tensor<1xi32>
    %starts = lathe.concat %at, %origin {axis = 0} : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %x = lathe.gather %xs, %at {axis = 0, batchAxes = 0} : (tensor<20x4xf32>, tensor<1xi32>) -> tensor<1x4xf32>
    %p = lathe.dense %x, %w : (tensor<1x4xf32>, tensor<4x4xf32>) -> tensor<1x4xf32>
    %g = lathe.binary "mul" %p, %h : (tensor<1x4xf32>, tensor<1x4xf32>) -> tensor<1x4xf32>
    %y = lathe.dense %g, %w : (tensor<1x4xf32>, tensor<4x4xf32>) -> tensor<1x4xf32>
    %more = lathe.update_slice %ys, %y, %starts : (tensor<20x4xf32>, tensor<1x4xf32>, tensor<2xi32>) -> tensor<20x4xf32>
    lathe.yield %j, %g, %more : tensor<i32>, tensor<1x4xf32>, tensor<20x4xf32>
  }
  return %r#2 : tensor<20x4xf32>
}
