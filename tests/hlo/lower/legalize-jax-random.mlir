// RUN: lathe opt %s --legalize-jax-random | FileCheck %s
// RUN: lathe opt %s --hlo-to-lathe | FileCheck %s --check-prefix=LOWERED

// CHECK-LABEL: func.func private @tfl_wrapped_jax_random_normal
// CHECK: %[[DRAWN:.*]] = {{.*}}stablehlo.rng{{.*}}NORMAL{{.*}}tensor<3x4xf32>
// CHECK-NEXT: stablehlo.tuple{{.*}}%[[DRAWN]]
func.func private @tfl_wrapped_jax_random_normal(%key: tensor<2xui32>) -> tuple<tensor<3x4xf32>> {
  %0 = stablehlo.constant dense<0.0> : tensor<12xf32>
  %1 = stablehlo.reshape %0 : (tensor<12xf32>) -> tensor<3x4xf32>
  %2 = stablehlo.tuple %1 : tuple<tensor<3x4xf32>>
  return %2 : tuple<tensor<3x4xf32>>
}

// LOWERED-COUNT-2: lathe.random
// LOWERED-NOT: stablehlo
func.func @main(%key: tensor<2xui32>) -> (tuple<tensor<3x4xf32>>, tuple<tensor<3x4xf32>>) {
  %0 = call @tfl_wrapped_jax_random_normal(%key) : (tensor<2xui32>) -> tuple<tensor<3x4xf32>>
  %1 = call @tfl_wrapped_jax_random_normal(%key) : (tensor<2xui32>) -> tuple<tensor<3x4xf32>>
  return %0, %1 : tuple<tensor<3x4xf32>>, tuple<tensor<3x4xf32>>
}
