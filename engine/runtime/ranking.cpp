#include "engine/runtime/ranking.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace fascicle::engine {
namespace {

/// An unsigned number that sorts as the score does, with -0 as 0 and every NaN last.
std::uint32_t sort_key(float score) {
  const auto bits = std::bit_cast<std::uint32_t>(score + 0.0F);
  return std::isnan(score) ? UINT32_MAX : score < 0 ? ~bits : bits | 0x80000000U;
}

/// A stable radix sort by the upper 32 bits. Every MPI rank sorts the whole job's errors at each check, so the time
/// of a comparison sort would grow faster than the job.
void radix_sort(std::vector<std::size_t>& entries) {
  constexpr unsigned digit_bits = 11;
  std::vector<std::size_t> sorted(entries.size());
  for (unsigned shift = 32; shift < 64; shift += digit_bits) {
    const auto digit = [&](std::size_t entry) { return entry >> shift & ((1U << digit_bits) - 1); };
    std::array<std::uint32_t, 1U << digit_bits> starts{};
    for (const std::size_t entry : entries) ++starts[digit(entry)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const std::size_t entry : entries) sorted[starts[digit(entry)]++] = entry;
    entries.swap(sorted);
  }
}

}  // namespace

std::vector<std::size_t> rank_on_host(std::span<const float> scores) {
  constexpr std::size_t min_for_radix = 512;  // fewer scores do not repay the radix sort's 6,144 counters
  // Each entry has a score's key above its index, so that ties go by index.
  std::vector<std::size_t> order(scores.size());
  for (std::size_t i = 0; i < scores.size(); ++i) order[i] = std::size_t{sort_key(scores[i])} << 32U | i;
  if (order.size() < min_for_radix) {
    std::ranges::sort(order);
  } else {
    radix_sort(order);
  }
  for (std::size_t& entry : order) entry &= UINT32_MAX;
  return order;
}

}  // namespace fascicle::engine
