#include <Random123/philox.h>
#include <gmock/gmock.h>

#include <random>

#include "engine/ir/steps.hpp"

namespace fascicle::test {
namespace {

TEST(Philox, GivesRandom123sNumbers) {
  std::mt19937 random(1);
  const auto word = [&] { return static_cast<unsigned>(random()); };
  for (int trial = 0; trial < 1000; ++trial) {
    const r123::Philox4x32::ctr_type counter{{word(), word(), word(), word()}};
    const r123::Philox4x32::key_type key{{word(), word()}};
    const engine::Philox drawn = engine::philox({{counter[0], counter[1], counter[2], counter[3]}}, key[0], key[1]);
    ASSERT_THAT(drawn.word, testing::ElementsAreArray(r123::Philox4x32()(counter, key).v));
  }
}

}  // namespace
}  // namespace fascicle::test
