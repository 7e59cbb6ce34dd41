#include "engine/batch/initial_weights.hpp"

#include <algorithm>
#include <cmath>

namespace fascicle::engine {

InitialWeights::InitialWeights(const Network& network, const Plan& plan)
    : network_(network), plan_(plan), resolved_(network), links_in_(resolved_.neurons), links_out_(resolved_.neurons) {
  for (int e = 0; e < std::ssize(resolved_.entries); ++e) {
    const ResolvedNetwork::Entry& entry = resolved_.entries[e];
    if (entry.count > 0) parts_.push_back({entry.weights, entry.count, &network.links[e].weights, e});
    const ResolvedNetwork::Group& from = resolved_.groups[entry.from];
    const ResolvedNetwork::Group& to = resolved_.groups[entry.to];
    if (const auto& pairs = network.links[e].pairs) {
      for (const auto [source, target] : *pairs) {
        ++links_out_[from.first + source];
        ++links_in_[to.first + target];
      }
    } else if (network.links[e].pool == Pool::none) {
      const ConvGeometry& s = entry.geometry;
      const bool window = network.links[e].window.has_value();
      const auto each_in = static_cast<float>(window ? s.height * s.width * s.source_channels : from.size);
      const auto each_out = static_cast<float>(window ? s.height * s.width * s.channels : to.size);
      const bool swaps = window && network.links[e].transposed;
      for (int i = 0; i < from.size; ++i) links_out_[from.first + i] += swaps ? each_in : each_out;
      for (int i = 0; i < to.size; ++i) links_in_[to.first + i] += swaps ? each_out : each_in;
    }
  }
  for (std::size_t g = 0; g < resolved_.groups.size(); ++g) {
    const ResolvedNetwork::Group& group = resolved_.groups[g];
    if (group.biases != none) parts_.push_back({group.biases, group.bias_count, &network.neurons[g].biases, none});
  }
}

float InitialWeights::bound(int source, int target, bool rectified) const {
  return std::sqrt(6 / (links_in_[target] + (rectified ? 0 : links_out_[source])));
}

void InitialWeights::draw_weights(const Part& part, int first, int count, Rng& rng, StridedSpan to) const {
  const ResolvedNetwork::Entry& entry = resolved_.entries[part.entry];
  const ResolvedNetwork::Group& sources = resolved_.groups[entry.from];
  const ResolvedNetwork::Group& targets = resolved_.groups[entry.to];
  const auto& pairs = network_.links[part.entry].pairs;
  if (network_.links[part.entry].window) {
    const float limit = bound(sources.first, targets.first, targets.functions[0].kind == relu_kind);
    for (int i = 0; i < count; ++i) to[i] = limit * rng.between(part.first + first + i, -1, 1);
    return;
  }
  int source = first % sources.size;
  int target = first / sources.size;
  for (int i = 0; i < count; ++i) {
    if (pairs) {
      source = static_cast<int>((*pairs)[first + i][0]);
      target = static_cast<int>((*pairs)[first + i][1]);
    }
    const int kind = targets.functions[targets.functions.size() == 1 ? 0 : target].kind;
    const float limit = bound(sources.first + source, targets.first + target, kind == relu_kind);
    to[i] = limit * rng.between(part.first + first + i, -1, 1);
    if (++source == sources.size) source = 0, ++target;
  }
}

void InitialWeights::fill(Rng rng, StridedSpan elements) const {
  for (const Segment& segment : plan_.segments) {
    for (int done = 0, count = 0; done < segment.count; done += count) {
      const Part& part = *std::prev(std::ranges::upper_bound(parts_, segment.flat + done, {}, &Part::first));
      const int first = segment.flat + done - part.first;
      const StridedSpan to{&elements[segment.position + done * segment.stride], elements.stride * segment.stride};
      count = std::min(segment.count - done, part.count - first);
      // Biases and a Hopfield net's weights start at 0.
      const bool drawn = part.entry != none && !resolved_.groups[resolved_.entries[part.entry].to].input;
      if (drawn && part.given->empty()) {
        draw_weights(part, first, count, rng, to);
        continue;
      }
      for (int i = 0; i < count; ++i) {
        to[i] = part.given->empty() ? 0 : (*part.given)[first + i];
        if (part.entry == none || !std::isnan(to[i])) continue;
        to[i] = 0;
        if (drawn) draw_weights(part, first + i, 1, rng, {&to[i], 1});
      }
    }
  }
}

}  // namespace fascicle::engine
