#include "engine/runtime/instance_array.hpp"

#include <algorithm>

#include "engine/runtime/parallel.hpp"

namespace fascicle::engine {

void scatter(const Plan& plan, const float* row, StridedSpan elements, std::size_t gap_start, std::size_t gap) {
  for (const Segment& segment : plan.segments) {
    const auto before = [&](std::size_t flat) {
      return static_cast<int>(
          std::clamp<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(flat) - segment.flat, 0, segment.count));
    };
    const int ahead = before(gap_start);
    for (int i = 0; i < ahead; ++i) elements[segment.position + i * segment.stride] = row[segment.flat + i];
    for (int i = before(gap_start + gap); i < segment.count; ++i)
      elements[segment.position + i * segment.stride] = row[segment.flat + i - gap];
  }
}

void gather(const Plan& plan, StridedSpan elements, float* row) {
  for (const Segment& segment : plan.segments) {
    for (int i = 0; i < segment.count; ++i) row[segment.flat + i] = elements[segment.position + i * segment.stride];
  }
}

InstanceArray::InstanceArray(Backend& backend, Layout layout, int threads)
    : backend_(&backend), layout_(layout), buffer_(backend.allocate(element_count(layout))), threads_(threads) {}

void InstanceArray::transfer(int first, int end, const Visitor& visit, Access access) const {
  const int lanes = layout_.interleave;
  const std::size_t packet_floats = static_cast<std::size_t>(layout_.length) * lanes;
  if (packet_floats == 0) return;
  const bool in_place = backend_->memory() == Memory::host;
  const int packets_at_once = static_cast<int>(std::max<std::size_t>(1, (std::size_t{4} << 20U) / packet_floats));
  const int end_packet = divide_up(end, lanes);
  std::vector<float> staged;
  for (int packet = first / lanes, packets = 0; packet < end_packet; packet += packets) {
    packets = layout_.broadcast != 0 ? 1 : std::min(packets_at_once, end_packet - packet);
    const std::size_t offset = element_at(layout_, packet * lanes, 0);
    if (!in_place) {
      staged.assign(packets * packet_floats, 0);
      const bool replaced = access == Access::write && first <= packet * lanes &&
                            end >= std::min((packet + packets) * lanes, layout_.instances);
      if (!replaced) backend_->download(address(), offset, staged);
    }
    float* const values = in_place ? static_cast<float*>(address()) + offset : staged.data();
    for_each_index(0, packets, packets > 1 && packets * packet_floats > 1000000 ? threads_ : 1, [&](int i) {
      for (int instance = std::max(first, (packet + i) * lanes); instance < std::min(end, (packet + i + 1) * lanes);
           ++instance) {
        visit(instance, {values + i * packet_floats + instance % lanes, static_cast<std::size_t>(lanes)});
      }
    });
    if (access != Access::read && !in_place) backend_->upload(staged, address(), offset);
  }
}

std::vector<float> InstanceArray::flat(const Plan& plan, int first, int end) const {
  const std::size_t width = plan.summary.parameters;
  std::vector<float> rows((end - first) * width);
  read(first, end,
       [&](int instance, StridedSpan elements) { gather(plan, elements, rows.data() + (instance - first) * width); });
  return rows;
}

void InstanceArray::set_flat(const Plan& plan, int first, int end, std::span<const float> rows) {
  const std::size_t pitch = rows.size() == plan.summary.parameters ? 0 : plan.summary.parameters;
  write(first, end,
        [&](int instance, StridedSpan elements) { scatter(plan, rows.data() + (instance - first) * pitch, elements); });
}

void InstanceArray::select(Address sources) {
  if (layout_.length == 0) return;
  const Buffer rows = backend_->allocate(std::size_t{1} * layout_.instances * layout_.length);
  PackArgs how{.layout = layout_, .width = layout_.length, .pitch = layout_.length};
  backend_->pack(how, address(), rows.get(), nullptr);
  how.into_vectors = how.picks_rows = 1;
  backend_->pack(how, address(), rows.get(), sources);
  backend_->wait();  // the rows and the caller's table are about to be freed
}

std::vector<float> rows_at(std::span<const float> rows, std::span<const std::size_t> numbers) {
  const std::size_t width = rows.size() / numbers.size();
  std::vector<float> picked;
  picked.reserve(rows.size());
  for (const std::size_t number : numbers)
    std::ranges::copy(rows.subspan(number * width, width), std::back_inserter(picked));
  return picked;
}

}  // namespace fascicle::engine
