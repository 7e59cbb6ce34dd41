#include "analysis/fault_sites.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>

#include "analysis/fault_numbering.hpp"

namespace fascicle::analysis {
namespace {

enum class FaultDraw : std::uint8_t { trials, bits, noise };

std::mt19937_64 fault_generator(std::uint64_t seed, FaultDraw draw) {
  std::seed_seq sequence{std::uint32_t(seed), std::uint32_t(seed >> 32U), std::uint32_t(draw)};
  return std::mt19937_64(sequence);
}

}  // namespace

std::vector<Network> specimens(const Model& model, const std::vector<std::size_t>& instances, std::uint64_t seed) {
  const Batch batch = load(model, {.seed = seed, .device = "cpu", .threads = 1});
  std::vector<Network> all;
  all.reserve(instances.size());
  for (const std::size_t i : instances)
    all.push_back(batch.network().of_instance(i).with_parameters(batch.parameters(i)));
  return all;
}

Network specimen(const Model& model, std::size_t instance, std::uint64_t seed) {
  BatchOptions options{.seed = seed, .device = "cpu", .threads = 1, .part = {instance, model.instances}};
  if (!model.parameters.empty()) options.parameters = model.parameters;
  const Batch batch(model.network, options);
  return batch.network().of_instance(instance).with_parameters(batch.parameters());
}

std::vector<Fault> every_neuron(const Network& network) {
  std::vector<Fault> faults(FaultNumbering(network).neurons(), {.kind = Fault::Kind::remove});
  for (std::size_t i = 0; i < faults.size(); ++i) faults[i].neuron = i + 1;
  return faults;
}

std::vector<Fault> every_link(const Network& network) {
  std::vector<std::array<std::uint32_t, 2>> links = network.weighted_links();
  std::vector<std::uint32_t> order(links.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::uint32_t i) { return links[i]; });
  for (std::size_t i = order.size(); i > 1; --i) {
    if (links[order[i - 1]] == links[order[i - 2]]) links[order[i - 1]] = {0, 0};
  }
  std::vector<Fault> faults;
  faults.reserve(links.size());
  for (const auto [source, target] : links) {
    if (source != 0) faults.push_back({Fault::Kind::remove, target, source});
  }
  return faults;
}

std::vector<Fault> draw_trials(std::vector<Fault> sites, std::size_t each, std::size_t trials, std::uint64_t seed) {
  constexpr std::size_t most = 5'000'000;
  if (each > sites.size()) throw Error(fmt::format("{} faults cannot be drawn from {}", each, sites.size()));
  if (double(each) * double(trials) > most) {
    throw Error(fmt::format("{} trials of {} faults pass the limit of {} faults in all", trials, each, most));
  }
  std::mt19937_64 generator = fault_generator(seed, FaultDraw::trials);
  std::vector<Fault> faults;
  faults.reserve(each * trials);
  for (std::size_t trial = 0; trial < trials; ++trial) {
    for (std::size_t i = 0; i < each; ++i) {
      std::swap(sites[i], sites[std::uniform_int_distribution(i, sites.size() - 1)(generator)]);
      faults.push_back(sites[i]);
    }
  }
  return faults;
}

std::vector<Fault> of_kind(std::vector<Fault> faults, const Fault& like, std::uint64_t seed) {
  constexpr std::uint64_t bits = 32;
  std::mt19937_64 generator = fault_generator(seed, FaultDraw::bits);
  for (Fault& fault : faults) {
    fault.kind = like.kind;
    fault.value = like.kind == Fault::Kind::flip && !like.value ? float(generator() % bits) : like.value;
  }
  return faults;
}

std::vector<Fault> as_stuck(std::vector<Fault> faults, const Network& specimen, std::uint64_t seed) {
  std::optional<WeightIndex> index;
  std::mt19937_64 generator = fault_generator(seed, FaultDraw::noise);
  std::normal_distribution<float> normal;
  for (Fault& fault : faults) {
    if (fault.kind != Fault::Kind::flip && fault.kind != Fault::Kind::noise) continue;
    if (!index) index.emplace(specimen);
    const auto weights = index->of(fault);
    if (weights.size() != 1 || !fault.value) continue;
    const float weight = weights[0].value;
    fault.value = fault.kind == Fault::Kind::noise
                      ? weight + *fault.value * normal(generator)
                      : std::bit_cast<float>(std::bit_cast<std::uint32_t>(weight) ^ (1U << unsigned(*fault.value)));
    fault.kind = Fault::Kind::stuck;
  }
  return faults;
}

}  // namespace fascicle::analysis
