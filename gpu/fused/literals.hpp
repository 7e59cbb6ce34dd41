#pragma once

// Steps as C's initialisers. Each is taken apart by a structured binding, which fails to compile if the struct gains or
// loses a field.

#include <fmt/format.h>

#include <array>
#include <string>

#include "gpu/backend.hpp"

namespace fascicle::gpu {

template <typename... Fields>
std::string braced(const Fields&... fields);

inline std::string literal(int value) { return std::to_string(value); }
inline std::string literal(float value) { return fmt::format("{:.8e}F", value); }
inline std::string literal(const std::string& text) { return text; }
inline std::string literal(unsigned value) { return std::to_string(value); }

inline std::string literal(const float (&values)[4]) { return braced(values[0], values[1], values[2], values[3]); }

inline std::string literal(const engine::Index& s) {
  const auto& [first, table] = s;
  return braced(first, table);
}

inline std::string literal(const engine::Block& s) {
  const auto& [target, targets, sources, weight, source, target_stride, source_stride, rows, links, picks, owners,
               window] = s;
  return braced(target, targets, sources, weight, source, target_stride, source_stride, rows, links, picks, owners,
                window);
}

inline std::string literal(const engine::Function& s) {
  const auto& [kind, run, limit, p] = s;
  return braced(kind, run, limit, p);
}

/// With the names of variables in place of its block and its function.
inline std::string literal(const engine::Fold& s, const std::string& block_name, const std::string& function_name) {
  const auto& [block, fold, adds, bias, ending, slopes, choices, functions, function] = s;
  return braced(block_name, fold, adds, bias, ending, slopes, choices, functions, function_name);
}

inline std::string literal(const engine::Softmax& s) {
  const auto& [first, count, slopes, errors] = s;
  return braced(first, count, slopes, errors);
}

inline std::string literal(const engine::Share& s) {
  const auto& [block, fold, errors, by_signal, by_weight] = s;
  return braced(block, fold, errors, by_signal, by_weight);
}

inline std::string literal(const engine::Compare& s) {
  const auto& [count, slots, columns, given, scaling, loss, gain, tally, tallies, carries, to_errors, to_slopes, adds] =
      s;
  return braced(count, slots, columns, given, scaling, loss, gain, tally, tallies, carries, to_errors, to_slopes, adds);
}

inline std::string literal(const engine::Move& s) {
  const auto& [kind, count, slots, others, scaling, patches, value, ring, depth, width, delay, exponent,
               first_counter] = s;
  return braced(kind, count, slots, others, scaling, patches, value, ring, depth, width, delay, exponent,
                first_counter);
}

inline std::string literal(const engine::Relax& s) {
  const auto& [first, count, weight, bias, pins, orders, rounds, low, high] = s;
  return braced(first, count, weight, bias, pins, orders, rounds, low, high);
}

inline std::string literal(const engine::Layout& s) {
  const auto& [instances, length, interleave, shared] = s;
  return braced(instances, length, interleave, shared);
}

inline std::string literal(const engine::Map& s) {
  const auto& [rule, layout, scalars, stride, sums, masked, seed_low, seed_high, first_instance, group, leads, span,
               interleave] = s;
  return braced(rule, layout, scalars, stride, sums, masked, seed_low, seed_high, first_instance, group, leads, span,
                interleave);
}

inline std::string literal(const Spread& s) {
  const auto& [split, width, held, learns] = s;
  return braced(split, width, held, learns);
}

template <typename... Fields>
std::string braced(const Fields&... fields) {
  return fmt::format("{{{}}}", fmt::join(std::array{literal(fields)...}, ", "));
}

}  // namespace fascicle::gpu
