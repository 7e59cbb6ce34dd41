#pragma once

// Steps as C's initialisers.

#include <fmt/format.h>

#include <array>
#include <string>

#include "engine/steps.hpp"

namespace fascicle::gpu {

template <typename... Fields>
std::string braced(const Fields&... fields);

inline std::string literal(int value) { return std::to_string(value); }
inline std::string literal(float value) { return fmt::format("{:.8e}F", value); }
inline std::string literal(const std::string& text) { return text; }
inline std::string literal(const engine::Index& s) { return braced(s.first, s.table); }
inline std::string literal(const engine::Block& s) {
  return braced(s.target, s.targets, s.sources, s.weight, s.source, s.target_stride, s.source_stride, s.rows, s.links,
                s.picks, s.owners, s.window);
}
inline std::string literal(const engine::Function& s) {
  return braced(s.kind, s.run, s.limit, braced(s.p[0], s.p[1], s.p[2], s.p[3]));
}
inline std::string literal(const engine::Softmax& s) { return braced(s.first, s.count, s.slopes, s.errors); }
inline std::string literal(const engine::Share& s) {
  return braced(s.block, s.fold, s.errors, s.by_signal, s.by_weight);
}
inline std::string literal(const engine::Compare& s) {
  return braced(s.count, s.slots, s.columns, s.given, s.scaling, s.loss, s.gain, s.tally, s.tallies, s.carries,
                s.to_errors, s.to_slopes, s.adds);
}
inline std::string literal(const engine::Move& s) {
  return braced(s.kind, s.count, s.slots, s.others, s.scaling, s.patches, s.value, s.ring, s.depth, s.width, s.delay);
}
inline std::string literal(const engine::Relax& s) {
  return braced(s.first, s.count, s.weight, s.bias, s.pins, s.orders, s.rounds, s.low, s.high);
}

template <typename... Fields>
std::string braced(const Fields&... fields) {
  return fmt::format("{{{}}}", fmt::join(std::array{literal(fields)...}, ", "));
}

}  // namespace fascicle::gpu
