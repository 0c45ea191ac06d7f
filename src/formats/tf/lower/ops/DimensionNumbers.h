// The attributes of ops that hold a serialized message.
#pragma once

#include "formats/tf/lower/Node.h"
#include "formulas/GeneralProducts.h"

namespace lathe::tf {

template <typename Message>
Message messageOf(const Node &node, StringRef name = "dimension_numbers") {
  Message message;
  StringRef bytes = node.text(name, "");
  LATHE_REQUIRE(message.ParseFromArray(bytes.data(), bytes.size()),
                "the attribute '{0}' is damaged", name);
  return message;
}

Ints intsOf(const auto &repeated) { return Ints(repeated.begin(), repeated.end()); }

ConvAxes convAxesOf(const auto &numbers) {
  auto order = [](int64_t first, const auto &spatial, int64_t last) {
    return join(Ints{first}, spatial, Ints{last});
  };
  return {order(numbers.input_batch_dimension(), numbers.input_spatial_dimensions(),
                numbers.input_feature_dimension()),
          order(numbers.kernel_output_feature_dimension(), numbers.kernel_spatial_dimensions(),
                numbers.kernel_input_feature_dimension()),
          order(numbers.output_batch_dimension(), numbers.output_spatial_dimensions(),
                numbers.output_feature_dimension())};
}

} // namespace lathe::tf
