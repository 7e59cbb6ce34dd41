// Writes a batch's initial weights, and applies the faults to them.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "engine/batch/batch_impl.hpp"
#include "engine/batch/initial_weights.hpp"
#include "engine/runtime/fail.hpp"

namespace fascicle {

using namespace engine;

void Batch::Impl::start_weights(const BatchOptions& options) {
  const bool shared = options.shared_weights;
  const auto own = [](const Fault& fault) { return fault.instance || is_drawn(fault); };
  if (shared && std::ranges::any_of(network.faults, own)) {
    fail("instances that share their weights cannot have faults of their own, nor flips or noise");
  }
  std::span<const float> given;
  untouched = options.parameters.data == nullptr;
  if (!untouched) given = host_rows(options.parameters, shared ? 1 : instances(), given_parameters, "the parameters");
  const std::size_t pitch = given.size() == given_parameters ? 0 : given_parameters;
  const std::size_t added = plan.summary.parameters - given_parameters;
  std::optional<InitialWeights> starting;
  if (untouched || added > 0) starting.emplace(network, plan);
  const std::size_t first_added = added > 0 ? ResolvedNetwork(network).weights - added : 0;

  const int count = shared ? weights.layout().interleave : instances();
  std::vector<std::vector<Fault>> outcomes(fixed_parameters.has_faults() ? count : 0);
  weights.write(0, count, [&](int instance, StridedSpan elements) {
    if (starting) starting->fill(Rng(seed, STREAM_WEIGHTS, shared ? 0 : global_index(instance)), elements);
    if (!untouched) scatter(plan, given.data() + instance * pitch, elements, first_added, added);
    if (fixed_parameters.has_faults()) fixed_parameters.apply_faults(instance, seed, elements, outcomes[instance]);
  });
  if (!fixed_parameters.has_faults()) return;
  resolve_faults(outcomes);
  if (added > 0) fixed_parameters.impose(weights, 0, count);
}

/// Records the outcomes of flips and noise in the network. The parts of an MPI job exchange theirs, so that each has
/// the whole list.
void Batch::Impl::resolve_faults(std::span<const std::vector<Fault>> outcomes) {
  // Parts exchange only floats, so an outcome travels as five of them, with its integers as bit patterns.
  constexpr std::size_t words_each = 5;
  constexpr std::size_t only_weight = UINT32_MAX;
  const auto as_float = [](std::size_t number) { return std::bit_cast<float>(static_cast<std::uint32_t>(number)); };
  const auto as_number = [](float word) { return std::size_t{std::bit_cast<std::uint32_t>(word)}; };
  std::vector<float> words;
  for (const std::vector<Fault>& some : outcomes) {
    for (const Fault& one : some) {
      words.insert(words.end(), {as_float(one.neuron), as_float(one.source), *one.value, as_float(*one.instance),
                                 as_float(one.weight.value_or(only_weight))});
    }
  }
  if (std::ranges::any_of(network.faults, is_drawn)) words = joined(words);
  std::vector<Fault> all;
  for (std::size_t i = 0; i < words.size(); i += words_each) {
    all.push_back(
        {Fault::Kind::stuck, as_number(words[i]), as_number(words[i + 1]), words[i + 2], as_number(words[i + 3])});
    if (const std::size_t weight = as_number(words[i + 4]); weight != only_weight) all.back().weight = weight;
  }
  const std::vector<Fault> asked = network.faults;
  FixedParameters::resolve(network, all, part.whole);
  if (network.faults != asked) fixed_parameters = FixedParameters(network, plan, part);
}

}  // namespace fascicle
