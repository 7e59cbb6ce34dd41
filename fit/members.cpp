#include "fit/members.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

namespace fascicle::fitting {
namespace {

/// Calls `change` with the named part of each instance's parameters, if the network has that part.
template <typename Change>
void for_each_part(const Network& network, std::span<float> parameters, std::string_view name, const Change& change) {
  const std::size_t count = network.parameter_count();
  for (const ParameterView& view : network.views()) {
    const std::size_t size = std::reduce(view.shape.begin(), view.shape.end(), std::size_t{1}, std::multiplies());
    for (std::size_t first = view.first; view.name == name && first < parameters.size(); first += count)
      change(parameters.subspan(first, size));
  }
}

void scale_part(const Network& network, std::span<float> parameters, std::string_view name, double factor) {
  for_each_part(network, parameters, name, [&](std::span<float> part) {
    for (float& value : part) value *= static_cast<float>(factor);
  });
}

double mean_over_rows(const Data& data, std::size_t output, const std::function<double(double)>& term) {
  double sum = 0;
  double total = 0;
  for (std::size_t row = 0, rows = data.rows(); row < rows; ++row) {
    const double weight = data.weights.empty() ? 1 : data.weights[row];
    sum += weight * term(data.targets[row * data.widths.outputs + output]);
    total += weight;
  }
  return sum / total;
}

Scale standardising(const Data& data, std::size_t output) {
  const auto mean = static_cast<float>(mean_over_rows(data, output, std::identity()));
  const double deviation = std::sqrt(mean_over_rows(data, output, [&](double y) { return (y - mean) * (y - mean); }));
  return {.centre = mean,
          .factor = deviation >= std::numeric_limits<float>::min() ? static_cast<float>(1 / deviation) : 1};
}

}  // namespace

Network head_network(const Network& features, const Data& data, bool classes, std::size_t width) {
  Network head{.inputs = features.outputs, .outputs = {"output"}, .trainer = "adam"};
  for (const std::string& name : features.outputs) {
    head.neurons.push_back({name, features.group(name).size});
    head.links.push_back({name, "hidden1"});
  }
  head.neurons.push_back({"hidden1", width, {"relu"}});
  head.neurons.push_back({"hidden2", width, {"relu"}});
  head.neurons.push_back({"output", data.widths.outputs, {classes ? "softmax" : "linear"}});
  head.links.push_back({"hidden1", "hidden2"});
  head.links.push_back({"hidden2", "output"});
  for (std::size_t output = 0; !classes && output < data.widths.outputs; ++output)
    head.output_scaling.push_back(standardising(data, output));
  return head;
}

void start_heads(Batch& heads, const Data& data, bool classes, const Recipe& recipe) {
  const Network& head = heads.network();
  std::vector<float> parameters = heads.parameters();
  // With the bins at 0 a member starts smooth, and takes up their detail only as far as the data asks for it.
  scale_part(head, parameters, "bins->hidden1", 0);
  // The smooth inputs' weights were drawn for a layer that the bins feed too.
  const double share_of_inputs = static_cast<double>(data.widths.inputs) / static_cast<double>(head.input_count());
  const std::size_t count = head.parameter_count();
  for (std::size_t i = 0; i < heads.instances(); ++i) {
    scale_part(head, std::span(parameters).subspan(i * count, count), "smooth->hidden1",
               recipe.family_of(i).first_weights / std::sqrt(share_of_inputs));
  }
  scale_part(head, parameters, "hidden2->output", 0);
  std::vector<float> log_shares;
  for (std::size_t output = 0; classes && output < data.widths.outputs; ++output) {
    const double share = mean_over_rows(data, output, std::identity());
    log_shares.push_back(static_cast<float>(std::log(std::max(share, 0.5 / static_cast<double>(data.rows())))));
  }
  for_each_part(head, parameters, "output.bias",
                [&](std::span<float> part) { std::ranges::copy(log_shares, part.begin()); });
  heads.set_parameters(parameters);
}

void apply_temperature(const Network& head, std::span<float> parameters, double temperature) {
  for (const char* name : {"hidden2->output", "output.bias"}) scale_part(head, parameters, name, 1 / temperature);
}

Model whole_members(const Network& features, const Network& head, std::span<const float> parameters) {
  Network whole = features;
  whole.neurons.insert(whole.neurons.end(), head.neurons.begin() + std::ssize(head.inputs), head.neurons.end());
  whole.links.insert(whole.links.end(), head.links.begin(), head.links.end());
  whole.outputs = head.outputs;
  whole.output_scaling = head.output_scaling;
  whole.trainer = head.trainer;

  // Parameters are all the weights and then all the biases, and in both the features' come first.
  const std::size_t count = head.parameter_count();
  std::size_t biases = 0;
  for (const Neurons& group : std::span(head.neurons).subspan(head.inputs.size())) biases += group.size;
  Model model{.network = std::move(whole), .instances = parameters.size() / count};
  const auto append = [&](std::span<const float> part) {
    std::ranges::copy(part, std::back_inserter(model.parameters));
  };
  for (; !parameters.empty(); parameters = parameters.subspan(count)) {
    for (const Links& links : features.links) append(links.weights);
    append(parameters.first(count - biases));
    for (const Neurons& group : features.neurons) append(group.biases);
    append(parameters.subspan(count - biases, biases));
  }
  return model;
}

}  // namespace fascicle::fitting
