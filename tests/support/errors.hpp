#pragma once

#include <gmock/gmock.h>

#include "fascicle/error.hpp"

namespace fascicle::test {

/// Matches a call that throws an Error whose message has all of these words.
template <typename... Words>
auto fails_saying(const Words&... words) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(words)...));
}

}  // namespace fascicle::test
