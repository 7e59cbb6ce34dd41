#include "bench/fann.hpp"

#include <floatfann.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fascicle::bench {
namespace {

using FannNetwork = std::unique_ptr<fann, decltype(&fann_destroy)>;
using FannData = std::unique_ptr<fann_train_data, decltype(&fann_destroy_train)>;

FannData data_for(const Data& data) {
  FannData copy(fann_create_train(data.rows(), data.widths.inputs, data.widths.outputs), fann_destroy_train);
  std::ranges::copy(data.inputs, copy->input[0]);
  std::ranges::copy(data.targets, copy->output[0]);
  return copy;
}

void set_activation(const FannNetwork& network, fann_activationfunc_enum activation) {
  fann_set_activation_function_hidden(network.get(), activation);
  fann_set_activation_function_output(network.get(), activation);
}

FannNetwork network_for(const Workload& workload) {
  const std::vector<unsigned> sizes(workload.sizes.begin(), workload.sizes.end());
  FannNetwork network(fann_create_standard_array(sizes.size(), sizes.data()), fann_destroy);
  const bool tanh = workload.activation == std::vector<Activation>{"tanh"};
  set_activation(network, tanh ? FANN_SIGMOID_SYMMETRIC : FANN_SIGMOID);
  fann_set_train_error_function(network.get(), FANN_ERRORFUNC_LINEAR);
  fann_set_learning_rate(network.get(), learning_rate);
  fann_set_training_algorithm(network.get(),
                              workload.call == Call::online_epoch ? FANN_TRAIN_INCREMENTAL : FANN_TRAIN_BATCH);
  return network;
}

class OnFann : public Subject {
 public:
  explicit OnFann(const Workload& workload)
      : work_(workload),
        data_(data_for({{work_.sizes.front(), work_.sizes.back()},
                        random_values(work_.samples * work_.sizes.front()),
                        random_values(work_.samples * work_.sizes.back(), 0)})) {
    // With many samples a network stays in the cache for its turn, and then their number does not change the speed.
    const std::size_t instances =
        work_.samples > 1 ? std::min(work_.instances, 1 + 100'000 / work_.samples) : work_.instances;
    networks_.push_back(network_for(work_));
    while (networks_.size() < instances) networks_.emplace_back(fann_copy(networks_[0].get()), fann_destroy);
  }

  void call() override {
    for (const FannNetwork& network : networks_) {
      if (work_.call == Call::run) {
        for (std::size_t row = 0; row < work_.samples; ++row) fann_run(network.get(), data_->input[row]);
      } else if (work_.call == Call::loss) {
        fann_test_data(network.get(), data_.get());
      } else {
        fann_train_epoch(network.get(), data_.get());
      }
    }
  }

  [[nodiscard]] double links() const override {
    return static_cast<double>(plan(work_.network()).links * networks_.size() * work_.samples);
  }

  [[nodiscard]] std::string label() const override { return fmt::format("{} x {}", networks_.size(), work_.samples); }

 private:
  Workload work_;
  FannData data_;
  std::vector<FannNetwork> networks_;
};

}  // namespace

std::unique_ptr<Subject> on_fann(const Workload& workload) { return std::make_unique<OnFann>(workload); }

float test_error_of_fann(const Network& network, const TrainOptions& options, const Data& training, const Data& test) {
  std::vector<unsigned> sizes(network.neurons.size());
  std::ranges::transform(network.neurons, sizes.begin(), &Neurons::size);
  const auto create = network.links.size() < sizes.size() ? fann_create_standard_array : fann_create_shortcut_array;
  const FannNetwork peer(create(sizes.size(), sizes.data()), fann_destroy);
  set_activation(peer, FANN_SIGMOID);
  fann_set_training_algorithm(peer.get(), options.trainer == "rprop" ? FANN_TRAIN_RPROP : FANN_TRAIN_QUICKPROP);
  const FannData rows = data_for(training);
  for (std::size_t epoch = 0; epoch < options.epochs; ++epoch) fann_train_epoch(peer.get(), rows.get());
  return fann_test_data(peer.get(), data_for(test).get());
}

std::vector<float> errors_without_links_on_fann(const Network& network, const Data& data,
                                                const std::vector<Fault>& links) {
  std::vector<unsigned> sizes(network.neurons.size());
  std::ranges::transform(network.neurons, sizes.begin(), &Neurons::size);
  const FannNetwork peer(fann_create_standard_array(sizes.size(), sizes.data()), fann_destroy);
  set_activation(peer, FANN_SIGMOID);
  // FANN keeps each neuron's weights together, and its bias after them.
  std::vector<std::ptrdiff_t> offsets(sizes[0] + 1);  // by target, to which a source's number is added
  float* next = peer->weights;
  for (std::size_t layer = 1, first_source = 1; layer < sizes.size(); first_source += sizes[layer++ - 1]) {
    for (std::size_t i = 0; i < sizes[layer]; ++i) {
      offsets.push_back(next - peer->weights - std::ptrdiff_t(first_source));
      next = std::copy_n(&network.links[layer - 1].weights[i * sizes[layer - 1]], sizes[layer - 1], next);
      *next++ = network.neurons[layer].biases[i];
    }
  }
  const FannData rows = data_for(data);
  std::vector<float> errors;
  for (const Fault& link : links) {
    float& weight = peer->weights[offsets[link.neuron] + std::ptrdiff_t(link.source)];
    const float healthy = std::exchange(weight, 0);
    errors.push_back(fann_test_data(peer.get(), rows.get()));
    weight = healthy;
  }
  return errors;
}

}  // namespace fascicle::bench
