// Reads and writes the arrays of a TrainerState.
#pragma once

#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "engine/runtime/fail.hpp"
#include "fascicle/train.hpp"

namespace fascicle::training {

/// The array of that name in a saved state, which must have `size` values.
inline const std::vector<float>& array_in(const TrainerState& state, const std::string& name, std::size_t size) {
  const auto found = state.arrays.find(name);
  if (found == state.arrays.end())
    engine::fail("the saved state has no \"{}\": it was trained with other options", name);
  if (found->second.size() != size)
    engine::fail("the saved state's \"{}\" has {} values, but this batch needs {}", name, found->second.size(), size);
  return found->second;
}

/// A state holds only floats, so each 64-bit value is stored as the bits of two.
template <typename Wide>
void save_wide(TrainerState& state, const std::string& name, std::span<const Wide> values) {
  static_assert(sizeof(Wide) == 2 * sizeof(float));
  std::vector<float>& halves = state.arrays[name];
  halves.resize(2 * values.size());
  if (!values.empty()) std::memcpy(halves.data(), values.data(), values.size_bytes());
}

template <typename Wide>
void restore_wide(const TrainerState& state, const std::string& name, std::span<Wide> values) {
  const std::vector<float>& halves = array_in(state, name, 2 * values.size());
  if (!values.empty()) std::memcpy(values.data(), halves.data(), values.size_bytes());
}

}  // namespace fascicle::training
