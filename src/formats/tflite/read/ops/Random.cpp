#include "formats/tflite/read/ops/CustomOptions.h"
#include "formats/tflite/read/ops/Families.h"
#include "formulas/Arrays.h"

namespace lathe::tflite::reading {

namespace {

Val draw(Node &n, Distribution distribution, const Sizes &shape) {
  const auto &options = n.options<schema::RandomOptions>();
  return random(distribution, shape, options.seed(), options.seed2());
}

template <Distribution distribution> Vals drawCustom(Node &n) {
  CustomOptions options(n);
  LATHE_REQUIRE(isFloat(n.resultType()), "its result must be a float");
  return cast(random(distribution, n[0], options.seed("seed"), options.seed("seed2")),
              n.resultType());
}

} // namespace

void addRandom(Lowerings &table) {
  table.builtin.insert({
      {Code::RANDOM_UNIFORM, [](Node &n) { return draw(n, Distribution::Uniform, n[0]); }},
      {Code::RANDOM_STANDARD_NORMAL, [](Node &n) { return draw(n, Distribution::Normal, n[0]); }},
      {Code::MULTINOMIAL,
       [](Node &n) {
         Val logits = ofRank(n[0], 2, "input");
         Val uniform = draw(n, Distribution::Uniform, {logits.size(0), Size(n[1])});
         return cast(sampleClasses(logits, uniform), n.resultType());
       }},
  });
  table.custom["RandomUniform"] = drawCustom<Distribution::Uniform>;
  table.custom["RandomStandardNormal"] = drawCustom<Distribution::Normal>;
}

} // namespace lathe::tflite::reading
