#include "studies/digits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "formats/prepare/class_rows.hpp"

namespace fascicle::studies {
namespace {

constexpr std::size_t head_neurons = 128;
constexpr std::size_t head_epochs = 2;
constexpr std::size_t images_in_a_curve = 2000;
constexpr std::size_t images_reconstructed = 16;

std::vector<MapLayer> digit_maps(const std::array<std::size_t, 3>& image) {
  // Below this size nothing would be left after the second pooling, unless the convolutions are padded.
  constexpr std::size_t least_unpadded = 16;
  const std::size_t padding = std::min(image[0], image[1]) < least_unpadded ? 2 : 0;
  const Window kernel{.size = {5, 5}, .padding = {padding, padding}};
  const MapLayer pooling{.window = {.size = {2, 2}, .stride = {2, 2}}, .pool = Pool::max};
  return {{kernel, 16}, pooling, {kernel, 32}, pooling};
}

Network with_its_weights(const Batch& batch) { return batch.network().with_parameters(batch.parameters()); }

/// [true class, predicted class]
std::vector<std::size_t> confusion_of(Batch& batch, const Data& data) {
  const std::size_t classes = data.widths.outputs;
  const std::vector<float> outputs = batch.run(data.input_view());
  std::vector<std::size_t> counts(classes * classes);
  for (std::size_t i = 0; i < outputs.size(); i += classes) {
    ++counts[formats::class_of({&data.targets[i], classes}) * classes + formats::class_of({&outputs[i], classes})];
  }
  return counts;
}

double accuracy_of(const std::vector<std::size_t>& confusion, const Data& data) {
  std::size_t right = 0;
  for (std::size_t i = 0; i < confusion.size(); i += data.widths.outputs + 1) right += confusion[i];
  return double(right) / double(data.rows());
}

/// Gives each value of the maps the mean of its copies in the rows of `patches`, whose stride is 1.
std::vector<float> overlaid(const std::vector<float>& patches, const Patches& form, std::size_t values) {
  const auto [rows, columns] = form.grid;
  const auto& [size, stride, padding] = form.window;
  const Extent places = form.window.places(form.grid);
  std::vector<float> sums(values);
  std::vector<float> copies(values);
  for (std::size_t cell = 0; cell * form.channels < patches.size(); ++cell) {
    const std::size_t within = cell % (size[0] * size[1]);
    const std::size_t place = cell / (size[0] * size[1]);
    // In the padding these wrap round to large numbers.
    const std::size_t row = place / places[1] % places[0] + within / size[1] - padding[0];
    const std::size_t column = place % places[1] + within % size[1] - padding[1];
    if (row >= rows || column >= columns) continue;
    const std::size_t pixel = (place / (places[0] * places[1]) * rows + row) * columns + column;
    for (std::size_t k = 0; k < form.channels; ++k) {
      sums[pixel * form.channels + k] += patches[cell * form.channels + k];
      ++copies[pixel * form.channels + k];
    }
  }
  std::ranges::transform(sums, copies, sums.begin(), std::divides());
  return sums;
}

class DigitsRun {
 public:
  DigitsRun(const DigitSet& set, const DigitsOptions& options)
      : set_(set),
        options_(options),
        body_(cnn(set.image, digit_maps(set.image), {}), options.placement),
        images_(set.training.input_view(), body_.path().device),
        labels_(set.training.target_view(), body_.path().device) {}

  DigitsResult finish() && {
    if (options_.pretrain_epochs > 0) train_autoencoders();
    Batch whole(joined_with(trained_head()), options_.placement);
    result_.frozen_accuracy = accuracy_of(confusion_of(whole, set_.test), set_.test);
    fit("all together", whole, images_, options_.epochs, [&] { add_to_curve(whole); });
    result_.path = whole.path();
    result_.confusion = confusion_of(whole, set_.test);
    result_.accuracy = accuracy_of(result_.confusion, set_.test);
    result_.model = {digits_network(set_), whole.parameters()};
    return std::move(result_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] TrainOptions adam(std::size_t epochs) const {
    return {.trainer = "adam",
            .settings = {{"rate", 0.003}, {"falling", 1}},
            .epochs = epochs,
            .batch = options_.batch,
            .loss = Loss::cross_entropy};
  }

  /// Reports the progress, and starts the clock for an epoch if one may follow.
  bool goes_on() {
    const std::size_t all = 2 * options_.pretrain_epochs + head_epochs + options_.epochs;
    const double done = double(epochs_done_) / double(std::max<std::size_t>(all, 1));
    result_.interrupted |= options_.on_progress && !options_.on_progress(result_.stages.back().name, done);
    epoch_start_ = Clock::now();
    return !result_.interrupted;
  }

  void end_epoch() {
    result_.stages.back().seconds += std::chrono::duration<double>(Clock::now() - epoch_start_).count();
    ++result_.stages.back().epochs;
    ++epochs_done_;
  }

  void fit(const std::string& stage, Batch& batch, const View& inputs, std::size_t epochs,
           const std::function<void()>& measure) {
    if (epochs == 0 || result_.interrupted) return;
    result_.stages.push_back({stage});
    Trainer trainer(batch, inputs, labels_, adam(epochs));
    batch.wait();
    for (std::size_t epoch = 0; epoch < epochs && goes_on(); ++epoch) {
      trainer.epoch();
      batch.wait();
      end_epoch();
      if (options_.curves) measure();
    }
  }

  void train_autoencoders() {
    const auto on_epoch = [&](std::size_t /*entry*/, std::size_t epochs) {
      if (epochs == 0) result_.stages.push_back({fmt::format("autoencoder {}", result_.stages.size() + 1)});
      if (epochs > 0) end_epoch();
      return goes_on();
    };
    for (const Pretrained& learnt : pretrain(body_, images_, adam(options_.pretrain_epochs), on_epoch)) {
      if (options_.curves) result_.reconstructions.push_back(reconstruction_by(learnt));
    }
  }

  [[nodiscard]] DigitsResult::Reconstruction reconstruction_by(const Pretrained& learnt) const {
    Network prefix = with_its_weights(body_);
    const Links& convolution = prefix.links[learnt.entry];
    const Neurons& source = prefix.group(convolution.from);
    const Patches form{source.grid, source.channels(), *convolution.window};
    prefix.outputs = {source.name};
    const std::vector<float> maps =
        Batch(prefix, options_.placement).run(first_rows(set_.test, images_reconstructed).inputs);
    Batch coder(learnt.autoencoder.with_parameters(learnt.parameters), options_.placement);
    return {{form.grid[0], form.grid[1], form.channels},
            maps,
            overlaid(coder.run(patches_of(maps, form)), form, maps.size())};
  }

  /// The kernels stay as they are meanwhile, so the features are computed once.
  Network trained_head() {
    const std::size_t width = body_.network().output_count();
    Batch head(mlp({width, head_neurons, set_.training.widths.outputs}, {{"relu"}, "softmax"}), options_.placement);
    if (result_.interrupted) return with_its_weights(head);
    Array features({1, set_.training.rows(), width}, body_.path().device);
    body_.run(images_, features);
    View rows = features;
    rows.shape = {set_.training.rows(), width};
    fit("head", head, rows, head_epochs, [&] {
      Batch whole(joined_with(with_its_weights(head)), options_.placement);
      add_to_curve(whole);
    });
    return with_its_weights(head);
  }

  [[nodiscard]] Network joined_with(const Network& head) const {
    Network parts = with_its_weights(body_);
    parts.links.insert(parts.links.end(), head.links.begin(), head.links.end());
    parts.neurons.insert(parts.neurons.end(), head.neurons.begin() + 1, head.neurons.end());
    Network whole = digits_network(set_);
    for (std::size_t e = 0; e < whole.links.size(); ++e) whole.links[e].weights = parts.links[e].weights;
    for (std::size_t g = 0; g < whole.neurons.size(); ++g) whole.neurons[g].biases = parts.neurons[g].biases;
    return whole;
  }

  void add_to_curve(Batch& whole) {
    const auto wrong = [&](const Data& part) {
      const Data some = first_rows(part, images_in_a_curve);
      return 1 - accuracy_of(confusion_of(whole, some), some);
    };
    result_.curve.push_back({result_.curve.size() + 1, wrong(set_.training), wrong(set_.test)});
  }

  const DigitSet& set_;
  const DigitsOptions& options_;
  Batch body_;  ///< the convolutions and poolings
  Array images_;
  Array labels_;
  DigitsResult result_;
  std::size_t epochs_done_ = 0;
  Clock::time_point epoch_start_;
};

}  // namespace

double DigitsResult::seconds() const {
  return std::transform_reduce(stages.begin(), stages.end(), 0.0, std::plus(), std::mem_fn(&Stage::seconds));
}

Network digits_network(const DigitSet& set) {
  Network network = cnn(set.image, digit_maps(set.image), {head_neurons, set.classes.size()});
  network.columns.classes = set.classes;
  return network;
}

DigitsResult train_digits(const DigitSet& set, const DigitsOptions& options) {
  if (options.placement.instances != 1) throw Error("the digits study trains one instance");
  return DigitsRun(set, options).finish();
}

}  // namespace fascicle::studies
