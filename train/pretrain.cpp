// Layer-wise pretraining. A convolution is a dense layer over the patches of its input, with its weights in the same
// order, so an autoencoder of those patches yields its kernels, as a convolutional one does.
#include <algorithm>
#include <set>

#include "engine/batch/batch_impl.hpp"
#include "engine/network/resolved_network.hpp"
#include "engine/runtime/fail.hpp"
#include "fascicle/topologies.hpp"
#include "fascicle/train.hpp"
#include "train/data_checks.hpp"
#include "train/options.hpp"

namespace fascicle {
namespace {

using OnEpoch = std::function<bool(std::size_t, std::size_t)>;

// The memory for a convolution's input feature maps. Instances are pretrained in rounds that fit, at least one a round.
constexpr std::size_t max_map_floats = std::size_t{1} << 28U;

constexpr double usual_corruption = 0.3;

std::size_t global_instances(const Batch& batch) { return std::max(batch.instances(), batch.options().part.whole); }

/// The options for a batch of the instances [first, end), which keep their global numbers and so their random streams.
/// It has no `join`, because MPI ranks may split their instances into different numbers of rounds.
BatchOptions placed_like(const Batch& batch, std::size_t first, std::size_t end, View parameters = {}) {
  BatchOptions options = batch.options();
  options.instances = end - first;
  options.parameters = parameters;
  options.part = {options.part.first + first, global_instances(batch)};
  return options;
}

/// The inverse of Network::with_parameters.
void append_parameters(const Network& network, std::vector<float>& parameters) {
  for (const Links& entry : network.links)
    parameters.insert(parameters.end(), entry.weights.begin(), entry.weights.end());
  for (const Neurons& group : network.neurons)
    parameters.insert(parameters.end(), group.biases.begin(), group.biases.end());
}

/// The subnetwork that computes the neuron group `last`, without faults.
Network prefix_up_to(const Network& network, const std::string& last) {
  std::set<std::string> needed(network.inputs.begin(), network.inputs.end());
  needed.insert(last);
  const engine::ResolvedNetwork resolved(network);
  for (std::size_t known = 0; std::exchange(known, needed.size()) < needed.size();) {
    for (std::size_t g = 0; g < network.neurons.size(); ++g) {
      if (!needed.contains(network.neurons[g].name)) continue;
      for (const engine::Formula::Read& read : resolved.groups[g].reads())
        needed.insert(network.neurons[read.group].name);
    }
    for (const Links& entry : network.links) {
      if (!needed.contains(entry.to)) continue;
      needed.insert(entry.from);
      if (entry.shares) needed.insert(network.links[*entry.shares].to);
    }
  }
  Network prefix{.inputs = network.inputs, .outputs = {last}, .input_scaling = network.input_scaling};
  for (const Neurons& group : network.neurons) {
    if (needed.contains(group.name)) prefix.neurons.push_back(group);
  }
  std::vector<std::size_t> renumbered;
  for (const Links& entry : network.links) {
    renumbered.push_back(prefix.links.size());
    if (!needed.contains(entry.to)) continue;
    prefix.links.push_back(entry);
    if (entry.shares) prefix.links.back().shares = renumbered[*entry.shares];
  }
  return prefix;
}

}  // namespace

/// One convolution's autoencoder, in all instances.
class LayerCoder {
 public:
  LayerCoder(Batch& batch, std::size_t entry, Autoencoder kind)
      : batch_(batch),
        kind_(kind),
        links_(batch.network().links[entry]),
        source_(batch.network().group(links_.from)),
        patches_{source_.grid, source_.channels(), *links_.window},
        learnt_{entry, autoencoder_of(batch.network().group(links_.to)), {}},
        width_(learnt_.autoencoder.parameter_count()) {
    // The encoder starts from the kernels as they are.
    const Batch drawn(learnt_.autoencoder, placed_like(batch, 0, batch.instances()));
    for (std::size_t i = 0; i < batch.instances(); ++i) {
      const Network own = instance(i);
      Network coder = learnt_.autoencoder.with_parameters(drawn.parameters(i));
      coder.links[0].weights = own.links[entry].weights;
      coder.neurons[1].biases = own.group(links_.to).biases;
      append_parameters(coder, learnt_.parameters);
    }
  }

  static void check_inputs(const Batch& batch, const View& inputs) {
    const engine::DeviceBatch& population = BatchInternals::of(batch);
    engine::rows_of(inputs, population.instances(), population.plan.inputs, "the inputs");
    training::require_finite(population.backend, inputs, population.plan.inputs, "the inputs");
  }

  /// False if `on_epoch` stopped it.
  bool train(const View& inputs, const TrainOptions& options, const OnEpoch& on_epoch) {
    const Network& network = batch_.network();
    const std::size_t instances = batch_.instances();
    if (network.inputs == std::vector{source_.name} && network.input_scaling.empty() && !inputs.patches) {
      return train_instances(0, instances, inputs, options, on_epoch);
    }
    const Shape& shape = inputs.shape;
    const std::size_t images = shape.rank() == 1 ? shape[0] / network.input_count() : shape[shape.rank() - 2];
    const std::size_t fitting = max_map_floats / std::max<std::size_t>(images * source_.size, 1);
    // A view cannot start within an array on a device, so instances with their own inputs train in one round.
    const std::size_t at_once = shape.rank() == 3 ? instances : std::max<std::size_t>(fitting, 1);
    for (std::size_t first = 0; first < instances; first += at_once) {
      const std::size_t end = std::min(first + at_once, instances);
      const Array maps = input_maps(first, end, inputs, images);
      View view = maps;
      if (std::min(fitting, global_instances(batch_)) <= 1 && end - first == 1) view.shape = {images, source_.size};
      if (!train_instances(first, end, view, options, on_epoch)) return false;
    }
    return true;
  }

  /// Makes the encoders the batch's kernels.
  Pretrained hand_over() && {
    std::vector<float> parameters;
    for (std::size_t i = 0; i < batch_.instances(); ++i) {
      const float* const row = learnt_.parameters.data() + i * width_;
      const Network coder = learnt_.autoencoder.with_parameters({row, row + width_});
      Network own = instance(i);
      own.links[learnt_.entry].weights = coder.links[0].weights;
      std::ranges::find(own.neurons, links_.to, &Neurons::name)->biases = coder.neurons[1].biases;
      append_parameters(own, parameters);
    }
    batch_.set_parameters(parameters);
    return std::move(learnt_);
  }

 private:
  [[nodiscard]] Network instance(std::size_t i) const { return batch_.network().with_parameters(batch_.parameters(i)); }

  [[nodiscard]] Network autoencoder_of(const Neurons& target) const {
    if (!target.formula.empty()) engine::fail("\"{}\" has a formula, and pretraining needs an activation", target.name);
    if (kind_ != Autoencoder::patches) {
      const LayerOptions layers{.activation = {target.activation.empty() ? Activation() : target.activation.front()}};
      Network coder =
          conv_autoencoder({source_.grid[0], source_.grid[1], source_.channels()},
                           {{patches_.window, target.channels()}}, layers, {.winners = kind_ == Autoencoder::winners});
      coder.neurons[1].bias = target.bias;
      coder.neurons[1].frozen = target.frozen;
      return coder;
    }
    const std::size_t patch = patches_.window.size[0] * patches_.window.size[1] * patches_.channels;
    const Neurons code{.name = "hidden",
                       .size = target.channels(),
                       .activation = target.activation,
                       .gather = target.gather,
                       .bias = target.bias,
                       .frozen = target.frozen,
                       .combine = target.combine};
    return {.neurons = {{"input", patch}, code, {"output", patch}},
            .links = {{"input", "hidden"}, {"hidden", "output"}},
            .inputs = {"input"},
            .outputs = {"output"},
            .trainer = "adam",
            .unsupervised = true};
  }

  [[nodiscard]] Array input_maps(std::size_t first, std::size_t end, const View& inputs, std::size_t images) const {
    std::vector<float> parameters;
    for (std::size_t i = first; i < end; ++i) append_parameters(prefix_up_to(instance(i), source_.name), parameters);
    Batch prefix(prefix_up_to(batch_.network(), source_.name), placed_like(batch_, first, end, parameters));
    Array maps({end - first, images, source_.size}, batch_.path().device);
    prefix.run(inputs, maps);
    prefix.wait();
    return maps;
  }

  bool train_instances(std::size_t first, std::size_t end, const View& maps, const TrainOptions& given,
                       const OnEpoch& on_epoch) {
    const std::span<float> parameters = std::span(learnt_.parameters).subspan(first * width_, (end - first) * width_);
    Batch coders(learnt_.autoencoder, placed_like(batch_, first, end, parameters));
    TrainOptions options = training::with_trainer(given, learnt_.autoencoder);
    const auto spec = std::ranges::find(training::trainer_specs(), options.trainer, &training::TrainerSpec::name);
    if (spec != training::trainer_specs().end() && !options.batch) options.batch = spec->batch;
    const bool by_patches = kind_ == Autoencoder::patches;
    const Extent grid = patches_.window.places(patches_.grid);
    const std::size_t rows_each = by_patches ? grid[0] * grid[1] : 1;
    if (options.batch)
      options.batch = *options.batch > all_samples / rows_each ? all_samples : *options.batch * rows_each;
    options.loss = Loss::mse;
    options.augment = false;
    if (options.corruption == 0) options.corruption = usual_corruption;
    if (kind_ != Autoencoder::denoising) options.corruption = 0;
    // All images are learnt, with no validation.
    options.validation_inputs = options.validation_targets = {};
    options.rows = options.validation_rows = {};
    options.sample_weights = options.validation_weights = {};
    options.folds = options.patience = 0;

    Trainer trainer(coders, by_patches ? patches_of(maps, patches_) : maps, {}, options, Trainer::DataCheck::off);
    const auto goes_on = [&](std::size_t epochs) {
      coders.wait();
      return !on_epoch || on_epoch(learnt_.entry, epochs);
    };
    bool going = goes_on(0);
    for (std::size_t done = 0; going && done < options.epochs; going = goes_on(++done)) trainer.epoch();
    // Only the check in `run` copies a swarm's best position into the batch's weights.
    if (going && spec->swarms) trainer.run();
    std::ranges::copy(coders.parameters(), parameters.begin());
    return going;
  }

  Batch& batch_;
  Autoencoder kind_;
  Links links_;
  Neurons source_;
  Patches patches_;
  Pretrained learnt_;
  std::size_t width_;  ///< the parameters of one autoencoder
};

std::vector<Pretrained> pretrain(Batch& batch, View inputs, const TrainOptions& options, const OnEpoch& on_epoch,
                                 Autoencoder kind) {
  LayerCoder::check_inputs(batch, inputs);
  std::vector<Pretrained> learnt;
  bool going = true;
  for (std::size_t e = 0; going && e < batch.network().links.size(); ++e) {
    const Links& entry = batch.network().links[e];
    if (!entry.window || entry.pool != Pool::none || entry.frozen || entry.shares || entry.transposed) continue;
    LayerCoder coder(batch, e, kind);
    going = coder.train(inputs, options, on_epoch);
    learnt.push_back(std::move(coder).hand_over());
  }
  if (learnt.empty()) engine::fail("the network has no convolution whose kernels could be pretrained");
  return learnt;
}

}  // namespace fascicle
