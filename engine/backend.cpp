#include "engine/backend.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/fail.hpp"

namespace fascicle::engine {

std::vector<std::size_t> Backend::ranking(Address scores, std::size_t count) {
  std::vector<float> values(count);
  download(scores, 0, values);
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) {
    return values[a] < values[b] || (std::isnan(values[b]) && !std::isnan(values[a]));
  });
  return order;
}

void require_memory(const Backend& backend, double floats, const std::string& purpose) {
  const Device& device = backend.info().device;
  const double bytes = floats * sizeof(float);
  if (bytes <= static_cast<double>(device.memory)) return;
  fail("not enough memory for {}: {:.0f} bytes are needed, and {} has {} bytes", purpose, bytes, device.name,
       device.memory);
}

}  // namespace fascicle::engine
