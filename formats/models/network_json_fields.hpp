// The parts of a network's JSON that are read without its tensors.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "fascicle/network.hpp"
#include "formats/io/json.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {

/// Sets `field` if the object has this key.
template <typename Field, typename Read>
void take(Json object, std::string_view key, Field& field, Read read) {
  if (const auto value = object.find(key)) field = std::invoke(read, *value);
}

template <typename Enum>
void take_name(Json object, std::string_view key, Enum& field, std::span<const std::string_view> names) {
  take(object, key, field, [&](Json value) {
    const auto name = std::ranges::find(names, value.text());
    if (name == names.end())
      value.fail(fmt::format("unknown {} {}; use {}", key, quote(value.text()), fmt::join(names, ", ")));
    return Enum(name - names.begin());
  });
}

/// [rows, columns], or one number for both.
[[nodiscard]] Extent extent_in(Json value);
[[nodiscard]] Window window_in(Json object);
[[nodiscard]] std::vector<float> weights_in(Json list, const Links& entry, const Neurons& from, const Neurons& to);
void take_biases(Json object, Neurons& group, bool windowed);
[[nodiscard]] Columns columns_in(Json object, std::size_t inputs, std::size_t outputs);

}  // namespace fascicle::formats
