#include "engine/batch/fixed_parameters.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "engine/network/fault_numbering.hpp"
#include "engine/network/parameter_views.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/rng.hpp"

namespace fascicle::engine {
namespace {

using Kind = Fault::Kind;

float stuck_value(const Fault& fault) { return fault.kind == Kind::remove ? 0 : fault.value.value_or(0); }

}  // namespace

FixedParameters::FixedParameters(const Network& network, const Plan& plan, const Part& part)
    : first_(static_cast<int>(part.first)) {
  const ResolvedNetwork resolved(network);
  frozen_ = frozen_parameters(network, resolved);
  if (network.faults.empty()) return;
  std::vector<Segment> segments = plan.segments;
  std::ranges::sort(segments, {}, &Segment::flat);
  FaultNumbering numbering(network, resolved);
  for (int order = 0; const Fault& fault : network.faults) {
    if (fault.instance && *fault.instance >= part.whole) {
      fail("the fault \"{}\" is of instance {}, but they go from 0 to {}", to_string(fault), *fault.instance,
           part.whole - 1);
    }
    const int instance = fault.instance ? static_cast<int>(*fault.instance) : none;
    if (fault.source == 0) {
      const auto [g, i] = resolved.numbered(fault.neuron);
      const StuckPositions stuck_at = plan.stuck.at(resolved.groups[g].first + i);
      writes_.push_back({instance, order, stuck_at.flag, none, {.value = 1}});
      writes_.push_back({instance, order, stuck_at.value, none, fault});
    } else {
      const std::vector<int> weights = numbering.links_between(fault.source, fault.neuron).weights;
      for (std::size_t k = 0; k < weights.size(); ++k) {
        if (fault.weight.value_or(k) != k) continue;
        // A flip or noise has a different outcome in each weight, so each write names the weight that it changes.
        Fault single = fault;
        if (weights.size() > 1) single.weight = k;
        const int flat = weights[k];
        const Segment& segment = *std::prev(std::ranges::upper_bound(segments, flat, {}, &Segment::flat));
        writes_.push_back({instance, order, segment.position + (flat - segment.flat) * segment.stride, flat, single});
      }
    }
    ++order;
  }
  std::ranges::sort(writes_, {}, [](const Write& write) { return std::pair(write.instance, write.order); });
}

template <typename Visitor>
void FixedParameters::each_write(int instance, const Visitor& visit) const {
  auto common = std::ranges::equal_range(writes_, none, {}, &Write::instance);
  for (const Write& own : std::ranges::equal_range(writes_, first_ + instance, {}, &Write::instance)) {
    for (; !common.empty() && common.front().order < own.order; common.advance(1)) visit(common.front());
    visit(own);
  }
  for (const Write& write : common) visit(write);
}

void FixedParameters::apply_faults(int instance, std::uint64_t seed, StridedSpan elements,
                                   std::vector<Fault>& outcomes) const {
  std::map<int, float> stuck;
  std::set<int> changed;
  each_write(instance, [&](const Write& write) {
    const Fault& fault = write.fault;
    float& weight = elements[write.position];
    Rng rng(seed, STREAM_FAULTS, first_ + instance, write.flat);
    if (fault.kind == Kind::add) {
      if (fault.value && !stuck.contains(write.position)) weight = *fault.value;
      return;
    }
    if (fault.kind == Kind::flip) {
      const int bit = fault.value ? static_cast<int>(*fault.value) : rng.integer_below(0, 32);
      weight = std::bit_cast<float>(std::bit_cast<unsigned>(weight) ^ 1U << static_cast<unsigned>(bit));
    } else {
      weight = fault.kind == Kind::noise ? weight + *fault.value * rng.normal(2) : stuck_value(fault);
    }
    stuck[write.position] = weight;
    if (is_drawn(fault)) changed.insert(write.position);
  });
  each_write(instance, [&](const Write& write) {
    if (changed.erase(write.position) == 0) return;
    Fault& outcome = outcomes.emplace_back(write.fault);
    outcome.kind = Kind::stuck;
    outcome.value = stuck[write.position];
    outcome.instance = first_ + instance;
  });
}

void FixedParameters::resolve(Network& network, std::span<const Fault> outcomes, std::size_t instances) {
  std::map<std::array<std::size_t, 2>, std::vector<bool>> has_link;
  for (const Fault& fault : network.faults) {
    if (fault.kind != Kind::add) continue;
    std::vector<bool>& has = has_link[{fault.source, fault.neuron}];
    has.resize(instances);
    if (fault.instance) {
      has[*fault.instance] = true;
    } else {
      has.assign(has.size(), true);
    }
  }
  std::erase_if(network.faults,
                [](const Fault& fault) { return fault.kind != Kind::stuck && fault.kind != Kind::remove; });
  network.faults.insert(network.faults.end(), outcomes.begin(), outcomes.end());
  for (const auto& [link, has] : has_link) {
    for (std::size_t i = 0; i < has.size(); ++i) {
      if (!has[i]) network.faults.push_back({Kind::remove, link[1], link[0], {}, i});
    }
  }
}

void FixedParameters::impose(InstanceArray& vectors, int first, int end, int copies) const {
  if (!has_faults()) return;
  vectors.amend(first * copies, end * copies, [&](int copy, StridedSpan elements) { impose(copy / copies, elements); });
}

void FixedParameters::impose(int instance, StridedSpan elements) const {
  each_write(instance, [&](const Write& write) { elements[write.position] = stuck_value(write.fault); });
}

void FixedParameters::mark(InstanceArray& mask, const Plan& plan, int copies) const {
  mask.write(0, mask.layout().instances, [&](int copy, StridedSpan elements) {
    for (const Segment& segment : plan.segments) {
      for (int i = 0; i < segment.count && !frozen_.empty(); ++i) {
        elements[segment.position + i * segment.stride] = frozen_[segment.flat + i] ? 1 : 0;
      }
    }
    each_write(copy / copies, [&](const Write& write) { elements[write.position] = 1; });
  });
}

void FixedParameters::keep_fixed(int instance, std::span<const float> from, std::span<float> to) const {
  const auto keep = [&](std::size_t flat) { to[flat] = from.empty() ? 0 : from[flat]; };
  for (std::size_t flat = 0; flat < frozen_.size(); ++flat) {
    if (frozen_[flat]) keep(flat);
  }
  each_write(instance, [&](const Write& write) {
    if (write.flat != none) keep(write.flat);
  });
}

}  // namespace fascicle::engine
