#pragma once

// Prints steps as C initialisers. Each function takes its struct apart with a structured binding, so it fails to
// compile if the struct gains or loses a field.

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

inline std::string literal(const engine::LinkBlock& s) {
  const auto& [target, targets, sources, weight, source, target_stride, source_stride, row_offsets, source_index,
               weight_index, target_index, window] = s;
  return braced(target, targets, sources, weight, source, target_stride, source_stride, row_offsets, source_index,
                weight_index, target_index, window);
}

inline std::string literal(const engine::ActivationFn& s) {
  const auto& [kind, run, limit, p] = s;
  return braced(kind, run, limit, p);
}

/// Declares a variable with this value. It is built from smaller structs: given one constant of this size, NVIDIA's
/// OpenCL propagates its fields only after the loop unrolling that needs them.
inline std::string declaration(const std::string& name, const engine::Contraction& s) {
  const auto& [links, op, accumulate, bias, epilogue, derivatives, argmax, functions, function] = s;
  return fmt::format(
      "LinkBlock {0}_links = {1}; ActivationFn {0}_function = {2};\n    Contraction {0} = {3};", name, literal(links),
      literal(function),
      braced(name + "_links", op, accumulate, bias, epilogue, derivatives, argmax, functions, name + "_function"));
}

inline std::string literal(const engine::ConvGeometry& s) {
  const auto& [rows, columns, channels, source_rows, source_columns, source_channels, height, width, stride_down,
               stride_across, padding_down, padding_across, reversed, offset_stride] = s;
  return braced(rows, columns, channels, source_rows, source_columns, source_channels, height, width, stride_down,
                stride_across, padding_down, padding_across, reversed, offset_stride);
}

inline std::string literal(const engine::Pointwise& s) {
  const auto& [count, program, length] = s;
  return braced(count, program, length);
}

inline std::string literal(const engine::Reduce& s) {
  const auto& [terms, term, op, channels, target] = s;
  return braced(terms, term, op, channels, target);
}

inline std::string literal(const engine::NonSumBackward& s) {
  const auto& [links, op, deltas, by_source, by_weight] = s;
  return braced(links, op, deltas, by_source, by_weight);
}

inline std::string literal(const engine::Move& s) {
  const auto& [kind, count, slots, others, scaling, patches, ring, ring_length, width, delay] = s;
  return braced(kind, count, slots, others, scaling, patches, ring, ring_length, width, delay);
}

inline std::string literal(const engine::Settle& s) {
  const auto& [first, count, weight, bias, stuck, orders, rounds, low, high] = s;
  return braced(first, count, weight, bias, stuck, orders, rounds, low, high);
}

inline std::string literal(const engine::Layout& s) {
  const auto& [instances, length, interleave, broadcast] = s;
  return braced(instances, length, interleave, broadcast);
}

inline std::string literal(const engine::RuleArgs& s) {
  const auto& [rule, layout, scalars, stride, sums, masked, seed_low, seed_high, first_instance, swarm_size,
               reads_leader, span, interleave] = s;
  return braced(rule, layout, scalars, stride, sums, masked, seed_low, seed_high, first_instance, swarm_size,
                reads_leader, span, interleave);
}

inline std::string literal(const GemvConfig& s) {
  const auto& [split_k, width, register_offset, sgd_slot] = s;
  return braced(split_k, width, register_offset, sgd_slot);
}

inline std::string literal(const FusedLayer& s) {
  const auto& [rows, groups, tiles_down, round_steps, aligned, loads_sources, chunk, keeps_results, stores_floats,
               stores_pairs, paired_derivatives] = s;
  return braced(rows, groups, tiles_down, round_steps, aligned, loads_sources, chunk, keeps_results, stores_floats,
                stores_pairs, paired_derivatives);
}

inline std::string literal(const ConvolutionTiling& s) {
  const auto& [warps, rows, row_tiles, quads_down, quads_across, unit_rows, words, runs, run_steps, source_rows,
               source_columns, row_pitch, vec4_pitch, bf16] = s;
  return braced(warps, rows, row_tiles, quads_down, quads_across, unit_rows, words, runs, run_steps, source_rows,
                source_columns, row_pitch, vec4_pitch, bf16);
}

template <typename... Fields>
std::string braced(const Fields&... fields) {
  return fmt::format("{{{}}}", fmt::join(std::array{literal(fields)...}, ", "));
}

}  // namespace fascicle::gpu
