#include "bench/workloads.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <random>
#include <sstream>

namespace fascicle::bench {
namespace {

/// Levels of neurons with no bias, each with 8 links from any earlier neurons. The last level is the output.
Network irregular(const std::vector<std::size_t>& sizes, const std::vector<Activation>& activation) {
  Network network = mlp(sizes, {.activation = activation});
  network.links.clear();
  std::mt19937 random(1);
  for (std::size_t level = 1; level < sizes.size(); ++level) {
    Neurons& group = network.neurons[level];
    group.bias = false;
    std::vector<std::vector<std::array<std::uint32_t, 2>>> pairs_from(level);
    for (std::uint32_t link = 0; link < 8 * group.size; ++link) {
      const std::size_t from = random() % level;
      pairs_from[from].push_back({static_cast<std::uint32_t>(random() % sizes[from]), link / 8});
    }
    for (std::size_t from = 0; from < level; ++from)
      network.links.push_back({.from = network.neurons[from].name, .to = group.name, .pairs = pairs_from[from]});
  }
  return network;
}

Network convolutional(const std::vector<std::size_t>& sizes, const LayerOptions& options) {
  const auto side = static_cast<std::size_t>(std::sqrt(sizes.front()));
  if (side * side != sizes.front() || sizes.size() < 3)
    throw Error("expected a CNN's sizes, such as 784-8-16-10: a square image's pixels, the channels, and the outputs");
  std::vector<MapLayer> maps;
  for (const std::size_t channels : std::span(sizes).subspan(1, sizes.size() - 2)) {
    maps.push_back({.window = {.size = {5, 5}}, .channels = channels});
    maps.push_back({.window = {{2, 2}, {2, 2}}, .pool = Pool::max});
  }
  return cnn({side, side, 1}, maps, {sizes.back()}, options);
}

/// Populations of networks with thousands of weights or more, as people train and evolve them.
std::vector<Workload> midsize_workloads() {
  using enum Call;
  using enum Topology;
  constexpr std::size_t all = SIZE_MAX;
  const auto adam = [](Workload workload, std::size_t minibatch, std::size_t steps = 1) {
    workload.minibatch = minibatch;
    workload.steps = steps;
    return workload;
  };
  // The columns are those of the standard workloads.
  std::vector<Workload> workloads{
      adam({"adam/32", adam_epoch, {8, 32, 32, 1}, 4096, 4096, 64, all, mlp, {"relu"}}, 64),
      adam({"adam/64", adam_epoch, {20, 64, 64, 1}, 1024, 8192, 16, all, mlp, {"relu"}}, 128),
      adam({"adam/128", adam_epoch, {54, 128, 128, 7}, 256, 16384, 4, all, mlp, {"relu"}}, 128),
      adam({"adam/256", adam_epoch, {100, 256, 256, 256, 1}, 64, 16384, 2, all, mlp, {"relu"}}, 256),
      adam({"adam/784", adam_epoch, {784, 128, 10}, 128, 16384, 2, all, mlp, {"relu"}}, 128),
      {"policy/64", run, {27, 64, 64, 8}, 16384, 1, 4096, all, mlp, {"tanh"}},
      {"policy/256", run, {17, 256, 256, 6}, 1024, 16, 256, all, mlp, {"tanh"}},
      {"score/64", loss, {32, 64, 64, 4}, 1024, 8192, 32, all, mlp, {"tanh"}},
      {"cnn/score", loss, {784, 8, 16, 10}, 64, 1024, 4, all, cnn, {"relu"}},
      adam({"cnn/adam", adam_epoch, {784, 16, 32, 10}, 32, 2048, 2, all, cnn, {"relu"}}, 128),
      adam({"elman/adam", adam_epoch, {8, 32, 1}, 256, 512, 16, all, elman, {"tanh"}}, 32, 64),
      {"gru/run", run, {8, 32, 4}, 4096, 256, 64, all, gru, {"tanh"}},
      adam({"gru/adam", adam_epoch, {8, 32, 1}, 256, 512, 4, all, gru, {"tanh"}}, 32, 64),
  };
  for (Workload& workload : workloads) workload.midsize = workload.also_in_bf16 = true;
  return workloads;
}

Workload table(std::size_t width, std::size_t layers, std::size_t instances) {
  std::vector<std::size_t> sizes(layers + 2, width);
  sizes.front() = sizes.back() = 1;
  return {fmt::format("table/{}x{}x{}", width, layers, instances), Call::run, sizes, instances};
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::size_t count_in(const std::string& text) {
  std::size_t count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count == 0)
    throw Error(fmt::format("expected a count of 1 or more, but got \"{}\"", text));
  return count;
}

void change(Workload& workload, const std::string& key, const std::string& value) {
  std::vector<std::size_t>& sizes = workload.sizes;
  if (key == "sizes") {
    sizes.clear();
    for (const std::string& size : split(value, '-')) sizes.push_back(count_in(size));
    if (sizes.size() < 2) throw Error(fmt::format("expected sizes such as 9-13-1, but got \"{}\"", value));
  } else if (key == "width") {
    std::fill(sizes.begin() + 1, sizes.end() - 1, count_in(value));
  } else if (key == "depth") {
    const std::size_t outputs = sizes.back();
    sizes.pop_back();
    sizes.resize(count_in(value) + 1, sizes.back());
    sizes.push_back(outputs);
  } else if (key == "instances") {
    workload.instances = workload.cpu_instances = count_in(value);
  } else if (key == "samples") {
    workload.samples = workload.cpu_samples = count_in(value);
  } else if (key == "batch" && workload.call == Call::adam_epoch) {
    workload.minibatch = count_in(value);
  } else if (key == "steps" && workload.call == Call::adam_epoch && workload.steps > 1) {
    workload.steps = count_in(value);
  } else if (key == "activation") {
    workload.activation = {value};
  } else if (key == "formula" && workload.topology == Topology::mlp) {
    workload.formula = value;
  } else if (key == "schedule") {
    workload.schedule = value;
  } else if (key == "variant") {
    workload.variant = value;
  } else {
    throw Error(
        fmt::format("unknown setting \"{}\"; there are sizes, width, depth, instances, samples, activation, "
                    "schedule and variant, for an MLP formula, for Adam batch, and for Adam through time steps",
                    key));
  }
}

}  // namespace

Network Workload::network() const {
  if (topology == Topology::irregular) return irregular(sizes, activation);
  LayerOptions options{.activation = activation};
  if (midsize) options.output_activation = "linear";
  if (topology == Topology::cnn) return convolutional(sizes, options);
  Network network = (topology == Topology::elman ? elman : topology == Topology::gru ? gru : mlp)(sizes, options);
  for (std::size_t g = 1; !formula.empty() && g + 1 < network.neurons.size(); ++g) {
    network.neurons[g].activation.clear();
    network.neurons[g].formula = formula;
  }
  return network;
}

std::size_t Workload::links_from_inputs() const {
  if (topology != Topology::cnn) return sizes[0] * sizes[1] * (topology == Topology::gru ? 3 : 1);
  const std::size_t side = static_cast<std::size_t>(std::sqrt(sizes[0])) - 4;
  return side * side * 5 * 5 * sizes[1];
}

Workload Workload::cut_for_cpu() const {
  Workload cut = *this;
  cut.instances = std::min(instances, cpu_instances);
  cut.samples = std::min(samples, cpu_samples);
  return cut;
}

std::vector<Workload> standard_workloads() {
  using enum Call;
  constexpr std::size_t all = SIZE_MAX;
  // The name, the call, the layers, instances and samples, then the most of each that a processor is given.
  std::vector<Workload> workloads{
      table(192, 8, 1),
      table(1024, 8, 1),
      table(512, 8, 16),
      table(256, 2, 256),
      table(64, 8, 4096),
      table(16, 4, 65536),
      {"swarm/64", loss, {9, 15, 6, 1}, 64, 30000},
      {"swarm/1024", loss, {9, 15, 6, 1}, 1024, 30000, all, 3000},
      {"swarm/64-iteration", swarm_iteration, {9, 15, 6, 1}, 64, 30000},
      {"swarm/1024-iteration", swarm_iteration, {9, 15, 6, 1}, 1024, 30000, all, 3000},
      {"ensemble/batch", offline_epoch, {8, 16, 8, 2}, 4096, 576, 512},
      {"ensemble/online", online_epoch, {8, 8, 8, 1}, 16384, 256, 2048},
      {"wide/online", online_epoch, {8, 10000, 8, 1}, 1, 256},
      {"deep/online", online_epoch, {9, 4096, 4096, 4096, 1}, 1, 16, all, 2},
      {"deep/batch", offline_epoch, {784, 1024, 1024, 10}, 1, 60000, all, 512},
      {"elman", run, {8, 32, 4}, 16384, 256, 512, all, Topology::elman},
      {"elman/step", host_step, {8, 32, 4}, 10000, 1, all, all, Topology::elman},
      {"irregular", run, std::vector<std::size_t>(17, 16), 65536, 1, 16384, all, Topology::irregular, {"tanh"}},
  };
  std::ranges::find(workloads, "deep/batch", &Workload::name)->also_in_bf16 = true;
  std::ranges::move(midsize_workloads(), std::back_inserter(workloads));
  return workloads;
}

Workload varied_workload(const std::string& text) {
  const std::size_t colon = text.find(':');
  const std::vector<Workload> standard = standard_workloads();
  const auto base = std::ranges::find(standard, text.substr(0, colon), &Workload::name);
  if (base == standard.end() || colon == std::string::npos)
    throw Error(fmt::format("expected a workload and changes, such as swarm/64:width=13, but got \"{}\"", text));
  Workload workload = *base;
  workload.name = text;
  for (const std::string& setting : split(text.substr(colon + 1), ',')) {
    const std::size_t equals = setting.find('=');
    change(workload, setting.substr(0, equals), setting.substr(equals + 1));
  }
  return workload;
}

std::vector<Workload> swarm_variants() {
  std::vector<Workload> workloads;
  for (const char* shape : {"samples=300", "samples=3000", "samples=30000", "samples=300000", "width=8", "width=32",
                            "width=64", "depth=1", "depth=4", "depth=8"}) {
    for (const char* variant : {"local", "private"}) {
      workloads.push_back(varied_workload(fmt::format("swarm/64:{},schedule=fused,variant={}", shape, variant)));
      workloads.back().name = fmt::format("variants/{}/{}", shape, variant);
      workloads.back().cpu_instances = 8;
    }
  }
  return workloads;
}

std::vector<float> random_values(std::size_t count, float low) {
  std::minstd_rand random(count);
  std::vector<float> values(count);
  constexpr std::size_t period = 1'000'003;  // a prime, so that no two rows are alike
  for (std::size_t i = 0; i < count; ++i)
    values[i] = i < period ? std::uniform_real_distribution(low, 1.0F)(random) : values[i - period];
  return values;
}

}  // namespace fascicle::bench
