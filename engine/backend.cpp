#include "engine/backend.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "engine/fail.hpp"

namespace fascicle::engine {

void Backend::arrange(const Arrange& how, Address vectors, Address rows, Address positions) {
  for (int instance = 0; instance < how.layout.instances; ++instance) {
    float* const row = static_cast<float*>(rows) + std::ptrdiff_t{instance} * how.pitch;
    float* const vector = static_cast<float*>(vectors) + element_at(how.layout, instance, 0);
    for (std::ptrdiff_t i = 0; i < how.width; ++i) {
      float& element = vector[(how.has_table != 0 ? static_cast<int*>(positions)[i] : i) * how.layout.interleave];
      how.into_vectors != 0 ? element = row[i] : row[i] = element;
    }
  }
}

std::vector<std::size_t> Backend::ranking(Address scores, std::size_t count) {
  std::vector<float> values(count);
  download(scores, 0, values);
  // A score's bits, turned so that they sort as it does, above its index.
  std::vector<std::size_t> order(count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(values[i] + 0.0F);
    const std::uint32_t key = std::isnan(values[i]) ? UINT32_MAX : values[i] < 0 ? ~bits : bits | 0x80000000U;
    order[i] = std::size_t{key} << 32U | i;
  }
  // By radix: each of MPI's ranks sorts all the job's errors at every check.
  constexpr unsigned digit_bits = 11;
  std::vector<std::size_t> sorted(count);
  for (unsigned shift = 32; shift < 64; shift += digit_bits) {
    const auto digit = [&](std::size_t entry) { return entry >> shift & ((1U << digit_bits) - 1); };
    std::array<std::uint32_t, 1U << digit_bits> starts{};
    for (const std::size_t entry : order) ++starts[digit(entry)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const std::size_t entry : order) sorted[starts[digit(entry)]++] = entry;
    order.swap(sorted);
  }
  for (std::size_t& entry : order) entry &= UINT32_MAX;
  return order;
}

Buffer upload_table(Backend& backend, std::span<const int> words) {
  Buffer table = backend.allocate(words.size());
  backend.upload({reinterpret_cast<const float*>(words.data()), words.size()}, table.get(), 0);
  return table;
}

void Launcher::launch(const Task& task, Call call) {
  if (floats_ < task.scratch) {
    require_memory(backend, static_cast<double>(task.scratch), "the signals of this job");
    floats_ = 0;
    scratch_.reset();
    scratch_ = backend.allocate(task.scratch);
    floats_ = task.scratch;
  }
  call.scratch = scratch_.get();
  task.launch(call);
}

void require_memory(const Backend& backend, double floats, const std::string& purpose) {
  const Device& device = backend.info().device;
  const double bytes = floats * sizeof(float);
  if (bytes <= static_cast<double>(device.memory)) return;
  fail("not enough memory for {}: {:.0f} bytes are needed, and {} has {} bytes", purpose, bytes, device.name,
       device.memory);
}

}  // namespace fascicle::engine
