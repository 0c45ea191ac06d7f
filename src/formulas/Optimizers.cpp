#include "formulas/Optimizers.h"

#include "formulas/Arrays.h"
#include "formulas/Merge.h"
#include "formulas/Segments.h"
#include "ir/dialect/Ops.h"

namespace lathe {
namespace {

using Step = const OptimizerStep &;

template <size_t count> std::array<Val, count> first(ArrayRef<Val> values) {
  std::array<Val, count> taken;
  llvm::copy(values.take_front(count), taken.begin());
  return taken;
}

/// A running mean of which `decay` stays.
Val blended(Val mean, Val x, Val decay) { return mean + (x - mean) * (1 - decay); }

/// `x` moved towards zero by `amount`, and no further.
Val shrunk(Val x, Val amount) { return sign(x) * relu(abs(x) - relu(amount)); }

Val proximal(Step s, Val rate) {
  return shrunk(s.state[0] - s.gradient * rate, rate * s.settings[1]) / (1 + s.settings[2] * rate);
}

Vals adadelta(Step s) {
  auto [weight, squares, moves] = first<3>(s.state);
  auto [rate, decay, epsilon] = first<3>(s.settings);
  squares = blended(squares, square(s.gradient), decay);
  Val move = sqrt(moves + epsilon) * rsqrt(squares + epsilon) * s.gradient;
  return {weight - move * rate, squares, blended(moves, square(move), decay)};
}

Vals adagrad(Step s) {
  Val squares = s.isVariant ? s.state[1] + square(s.gradient) : s.state[1];
  Val root = s.settings.size() > 1 ? sqrt(squares) + s.settings[1] : sqrt(squares);
  return {s.state[0] - s.gradient * s.settings[0] / root, squares};
}

Vals dualAveraging(Step s) {
  auto [rate, l1, l2, count] = first<4>(s.settings);
  Val sums = s.state[1] + s.gradient, squares = s.state[2] + square(s.gradient);
  return {-rate * shrunk(sums, count * l1) / (l2 * count * rate + sqrt(squares)), sums, squares};
}

Vals proximalAdagrad(Step s) {
  Val squares = s.state[1] + square(s.gradient);
  return {proximal(s, s.settings[0] * rsqrt(squares)), squares};
}

/// With a fourth part of the state it is AMSGrad.
Vals adam(Step s) {
  auto [power1, power2, rate, beta1, beta2, epsilon] = first<6>(s.settings);
  Vals next = {Val(), blended(s.state[1], s.gradient, beta1),
               blended(s.state[2], square(s.gradient), beta2)};
  if (s.state.size() > 3)
    next.push_back(max(s.state[3], next[2]));
  Val direction = s.isVariant ? blended(next[1], s.gradient, beta1) : next[1];
  next[0] = s.state[0] -
            direction * (rate * sqrt(1 - power2) / (1 - power1)) / (sqrt(next.back()) + epsilon);
  return next;
}

Vals adaMax(Step s) {
  auto [power1, rate, beta1, beta2, epsilon] = first<5>(s.settings);
  Val mean = blended(s.state[1], s.gradient, beta1);
  Val peak = max(beta2 * s.state[2], abs(s.gradient));
  return {s.state[0] - rate / (1 - power1) * (mean / (peak + epsilon)), mean, peak};
}

/// The variant keeps the linear term multiplied by the rate.
Vals ftrl(Step s) {
  auto [weight, before, linear] = first<3>(s.state);
  auto [rate, l1, l2] = first<3>(s.settings);
  Val power = -s.settings.back(), squares = before + square(s.gradient);
  auto raised = [&](Val x) {
    x = power.splat() == 0.5 ? sqrt(x) : pow(x, power);
    return s.isVariant ? x : x / rate;
  };
  auto scaled = [&](Val x) { return s.isVariant ? x * rate : x; };
  Val gradient = s.settings.size() > 4 ? s.gradient + 2 * s.settings[3] * weight : s.gradient;
  Val now = raised(squares), bound = scaled(l1);
  linear = linear + (scaled(gradient) - (now - raised(before)) * weight);
  return {select(lessEqual(abs(linear), bound), 0,
                 (bound * sign(linear) - linear) / (now + scaled(2 * l2))),
          squares, linear};
}

/// The variant is Nesterov's. Gives the move and the velocity.
std::pair<Val, Val> accelerated(Step s, Val push) {
  Val velocity = s.state[1] * s.settings[1] + push;
  return {s.isVariant ? velocity * s.settings[1] + push : velocity, velocity};
}

Vals momentum(Step s) {
  auto [move, velocity] = accelerated(s, s.gradient);
  return {s.state[0] - move * s.settings[0], velocity};
}

Vals kerasMomentum(Step s) {
  auto [move, velocity] = accelerated(s, s.gradient * -s.settings[0]);
  return {s.state[0] + move, velocity};
}

/// With a mean of the gradients after the weight it is centred.
Vals rmsProp(Step s) {
  auto [rate, decay, inertia, epsilon] = first<4>(s.settings);
  Vals next = s.state;
  Val &squares = next[next.size() - 2];
  Val variance = squares = blended(squares, square(s.gradient), decay);
  if (next.size() > 3) {
    next[1] = blended(next[1], s.gradient, decay);
    variance = variance - square(next[1]);
  }
  next.back() = next.back() * inertia + s.gradient * rate / sqrt(variance + epsilon);
  next[0] = next[0] - next.back();
  return next;
}

template <bool isPower> Vals bySigns(Step s) {
  auto [rate, base, decay, beta] = first<4>(s.settings);
  Val mean = blended(s.state[1], s.gradient, beta);
  Val agreement = decay * sign(s.gradient) * sign(mean);
  return {s.state[0] - rate * (isPower ? exp(base * agreement) : base + agreement) * s.gradient,
          mean};
}

constexpr Optimizer kOptimizers[] = {
    {"AdaMax", 3, 5, 5, adaMax},
    {"Adadelta", 3, 3, 3, adadelta},
    {"Adagrad", 2, 1, 1, adagrad, "update_slots", true},
    {"AdagradDA", 3, 4, 0, dualAveraging},
    {"AdagradV2", 2, 2, 2, adagrad, "update_slots", true},
    {"Adam", 3, 6, 6, adam, "use_nesterov"},
    {"AdamWithAmsgrad", 4, 6, 6, adam},
    {"AddSign", 2, 4, 4, bySigns<false>},
    {"CenteredRMSProp", 4, 4, 4, rmsProp},
    {"Ftrl", 3, 4, 0, ftrl, "multiply_linear_by_lr"},
    {"FtrlV2", 3, 5, 0, ftrl, "multiply_linear_by_lr"},
    {"GradientDescent", 1, 1, 1,
     [](Step s) { return Vals(s.state[0] - s.gradient * s.settings[0]); }},
    {"KerasMomentum", 2, 2, 1, kerasMomentum, "use_nesterov"},
    {"Momentum", 2, 2, 1, momentum, "use_nesterov"},
    {"PowerSign", 2, 4, 4, bySigns<true>},
    {"ProximalAdagrad", 2, 3, 3, proximalAdagrad},
    {"ProximalGradientDescent", 1, 3, 3, [](Step s) { return Vals(proximal(s, s.settings[0])); }},
    {"RMSProp", 3, 4, 4, rmsProp},
};

} // namespace

ArrayRef<Optimizer> optimizers() { return kOptimizers; }

Vals stepOnRows(const Optimizer &optimizer, const OptimizerStep &step, Val rows) {
  // `targets` are `rows`, with -1 for each that is to wait.
  auto advanced = [&](ArrayRef<Val> state, Val targets, ScatterPromises promises) {
    OptimizerStep part = step;
    part.state = mapEach(state, [&](Val whole) { return gather(whole, rows); });
    Vals next = optimizer.step(part);
    for (auto [changed, whole] : llvm::zip(next, state))
      changed = scatter(Combiner::Replace, whole, expandAxes(targets, {1}), changed, promises);
    return next;
  };
  if (auto distinct = rows.getDefiningOp<UniqueOp>(); distinct && rows == distinct.getValues())
    return advanced(step.state, rows, {.inRange = true, .distinct = true});

  // Each round takes the first of the steps that a row has left.
  Val all = cast(rows, DType::I32), turns = iota(rows.size(0));
  Vals end = whileLoop(
      join(step.state, Vals(all)),
      [](ArrayRef<Val> now) { return greater(countTrue(greaterEqual(now.back(), 0)), 0); },
      [&](ArrayRef<Val> now) {
        Val firsts = combineSegments(Combiner::Min, turns, now.back(), now[0].size(0));
        Val isDue = equal(gather(firsts, all), turns);
        Vals next = advanced(now.drop_back(), select(isDue, all, -1), {});
        next.push_back(select(isDue, -1, now.back()));
        return next;
      });
  end.pop_back();
  return end;
}

} // namespace lathe
