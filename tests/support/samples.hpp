#pragma once

#include <string>
#include <string_view>

namespace fascicle::test {

/// The bytes of a file in tests/samples.
[[nodiscard]] std::string_view stored_sample(const std::string& name);

}  // namespace fascicle::test
