// The short text that says how a campaign's neurons or links fail.
#pragma once

#include <optional>
#include <string_view>

#include "fascicle/network.hpp"

namespace fascicle::formats {

inline constexpr const char* fault_kinds = "remove, stuck:X, flip, flip:BIT (0 to 31) or noise:SIGMA";

/// A fault with no place, if the text is one of `fault_kinds`.
[[nodiscard]] std::optional<Fault> fault_kind(std::string_view text);

}  // namespace fascicle::formats
