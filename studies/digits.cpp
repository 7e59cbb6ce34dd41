#include "studies/digits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <utility>

#include "formats/prepare/figure.hpp"
#include "studies/digit_head.hpp"
#include "studies/digit_reconstruction.hpp"

namespace fascicle::studies {
namespace {

constexpr double usual_rate = 0.003;
constexpr std::size_t usual_head_epochs = 2;
constexpr std::size_t least_updates = 100;  // in an epoch over few labels, which then goes through them several times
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

double accuracy_of(Batch& batch, const Data& data) {
  return metrics(batch.predict(data.input_view()), data.target_view()).accuracy.value_or(0);
}

class DigitsRun {
 public:
  DigitsRun(const DigitSet& set, const DigitsOptions& options)
      : set_(set),
        options_(options),
        recipe_(recipe_for(options)),
        few_(options.labels > 0 ? first_of_each_class(set, options.labels) : Data()),
        labelled_(options.labels > 0 ? few_ : set.training),
        body_(cnn(set.image, digit_maps(set.image), {}), options.placement),
        whole_(digits_network(set), options.placement) {}

  DigitsResult finish() && {
    if (recipe_.pretrain_epochs > 0) train_autoencoders();
    if (recipe_.head_epochs > 0) train_head();
    train_together();
    result_.path = whole_.path();
    result_.labels = labelled_.rows();

    const std::vector<float> outputs = whole_.predict(set_.test.input_view());
    result_.answers = classes_in(set_, outputs);
    if (result_.path.schedule.empty()) result_.path = whole_.path();  // there was no last stage
    result_.accuracy = metrics(outputs, set_.test.target_view()).accuracy.value_or(0);
    result_.model = {.network = whole_.network(),
                     .parameters = whole_.parameters(),
                     .instances = whole_.instances(),
                     .ensemble = whole_.instances() > 1};
    if (options_.curves) compare_by_labels();
    return std::move(result_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] TrainOptions adam(std::size_t epochs, double rate) const {
    return {.trainer = "adam",
            .settings = {{"rate", rate}, {"falling", 1}},
            .epochs = epochs,
            .batch = recipe_.batch,
            .loss = Loss::cross_entropy};
  }

  /// In an epoch over so many labelled images.
  [[nodiscard]] std::size_t updates_for(std::size_t rows) const {
    const std::size_t once = (rows + recipe_.batch - 1) / recipe_.batch;
    return rows < set_.training.rows() ? std::max(once, least_updates) : once;
  }

  [[nodiscard]] TrainOptions on_labels(std::size_t epochs, double rate, std::size_t rows) const {
    TrainOptions options = adam(epochs, rate);
    if (rows < set_.training.rows()) options.updates_per_epoch = updates_for(rows);
    return options;
  }

  /// Of the first rows, with label smoothing.
  [[nodiscard]] std::vector<float> targets_of(const Data& labelled, std::size_t rows) const {
    const std::size_t classes = set_.classes.size();
    std::vector<float> targets(rows * classes);
    for (std::size_t i = 0; i < targets.size(); ++i)
      targets[i] = std::lerp(labelled.targets[i], 1 / float(classes), recipe_.smoothing);
    return targets;
  }

  /// Reports the progress, and starts the clock for an epoch if one may follow.
  bool goes_on() {
    const std::size_t all = 2 * recipe_.pretrain_epochs + recipe_.head_epochs + recipe_.epochs;
    const double done = std::min(double(epochs_done_) / double(std::max<std::size_t>(all, 1)), 1.0);
    result_.interrupted |= options_.on_progress && !options_.on_progress(result_.stages.back().name, done);
    epoch_start_ = Clock::now();
    return !result_.interrupted;
  }

  void add_time() {
    result_.stages.back().seconds += std::chrono::duration<double>(Clock::now() - epoch_start_).count();
  }

  void count_epoch() {
    ++result_.stages.back().epochs;
    ++epochs_done_;
  }

  /// `update_whole` brings what the batch has learnt into the whole network. An epoch is `parts` of the trainer's.
  void fit(const std::string& stage, Batch& batch, const View& inputs, const View& targets, const TrainOptions& options,
           const std::function<void()>& update_whole, std::size_t parts = 1) {
    if (options.epochs == 0 || result_.interrupted) return;
    result_.stages.push_back({stage});
    Trainer trainer(batch, inputs, targets, options);
    batch.wait();
    for (std::size_t epoch = 0; epoch < options.epochs / parts && goes_on(); ++epoch) {
      for (std::size_t part = 0; part < parts; ++part) trainer.epoch();
      batch.wait();
      add_time();
      count_epoch();
      if (!options_.curves) continue;
      update_whole();
      const auto wrong = [&](const Data& part) { return 1 - accuracy_of(whole_, first_rows(part, images_in_a_curve)); };
      result_.curve.push_back({result_.curve.size() + 1, wrong(labelled_), wrong(set_.test)});
    }
  }

  // A committee may train an autoencoder in several rounds, which are one stage.
  void train_autoencoders() {
    std::optional<std::size_t> last_entry;
    const auto on_epoch = [&](std::size_t entry, std::size_t epochs) {
      if (std::exchange(last_entry, entry) != entry)
        result_.stages.push_back({fmt::format("autoencoder {}", result_.stages.size() + 1)});
      if (epochs > 0) add_time();
      if (epochs > result_.stages.back().epochs) count_epoch();
      return goes_on();
    };
    for (const Pretrained& learnt :
         pretrain(body_, set_.training.input_view(), adam(recipe_.pretrain_epochs, usual_rate), on_epoch,
                  options_.autoencoder)) {
      if (options_.curves)
        result_.reconstructions.push_back(
            reconstruction_by(learnt, body_, first_rows(set_.test, images_reconstructed).inputs));
    }
  }

  void train_head() {
    DigitHead head(body_, labelled_, recipe_.standardises);
    const auto update_whole = [&] { whole_.set_parameters(head.whole_parameters()); };
    fit("head", head.batch(), head.features(), targets_of(labelled_, head.rows()),
        on_labels(recipe_.head_epochs, usual_rate, head.rows()), update_whole);
    update_whole();
    result_.frozen_accuracy = accuracy_of(whole_, set_.test);
  }

  void train_together() {
    TrainOptions options = on_labels(recipe_.epochs, recipe_.rate, labelled_.rows());
    options.augment = options_.augment;
    // A high rate needs a warm-up, and a schedule changes the rate only between the trainer's epochs.
    const std::size_t parts = options_.quick ? 10 : 1;
    if (options_.quick) {
      options.settings.erase("falling");
      options.rate_schedule = RateSchedule::linear;
      options.warm_up = 0.2;
      options.epochs *= parts;
      options.updates_per_epoch = (updates_for(labelled_.rows()) + parts - 1) / parts;
    }
    fit("all together", whole_, labelled_.input_view(), targets_of(labelled_, labelled_.rows()), options, [] {}, parts);
  }

  [[nodiscard]] double frozen_accuracy(Batch& body, const Data& labelled) const {
    DigitHead head(body, labelled, recipe_.standardises);
    train(head.batch(), head.features(), targets_of(labelled, head.rows()),
          on_labels(usual_head_epochs, usual_rate, head.rows()));
    Batch whole(whole_.network().with_parameters(head.whole_parameters()), body.options());
    return accuracy_of(whole, set_.test);
  }

  void compare_by_labels() {
    BatchOptions one = options_.placement;
    one.instances = 1;
    Batch random(body_.network(), one);
    Batch pretrained(body_.network().with_parameters(body_.parameters(0)), one);
    for (const std::size_t each : {3, 10, 30, 100, 300, 1000}) {
      if (each > smallest_class(set_) || result_.interrupted) break;
      const Data labelled = first_of_each_class(set_, each * set_.classes.size());
      result_.by_labels.push_back({labelled.rows(),
                                   recipe_.pretrain_epochs > 0 ? frozen_accuracy(pretrained, labelled) : NAN,
                                   frozen_accuracy(random, labelled)});
    }
  }

  const DigitSet& set_;
  const DigitsOptions& options_;
  DigitsRecipe recipe_;
  Data few_;
  const Data& labelled_;
  Batch body_;  ///< the convolutions and poolings
  Batch whole_;
  DigitsResult result_;
  std::size_t epochs_done_ = 0;
  Clock::time_point epoch_start_;
};

}  // namespace

DigitsRecipe recipe_for(const DigitsOptions& options) {
  DigitsRecipe recipe{.pretrain_epochs = 2,
                      .head_epochs = usual_head_epochs,
                      .epochs = options.augment ? 16U : 5U,
                      .batch = options.augment ? 128U : 120U,
                      .rate = options.labels > 0 ? 0.001 : usual_rate,
                      .smoothing = 0.1F,
                      .standardises = true};
  if (options.autoencoder == Autoencoder::patches) {
    recipe.pretrain_epochs = 1;
    recipe.smoothing = 0;
    recipe.standardises = false;
  }
  // With all labels and distorted images, a committee needs no pretraining, which would double its time.
  if (options.augment && options.labels == 0 && options.placement.instances > 1) recipe.pretrain_epochs = 0;
  if (options.quick) {
    recipe.pretrain_epochs = 0;
    recipe.epochs = 2;
    recipe.batch = 240;
    recipe.rate = 0.012;
  }
  recipe.pretrain_epochs = options.pretrain_epochs.value_or(recipe.pretrain_epochs);
  recipe.epochs = options.epochs.value_or(recipe.epochs);
  recipe.batch = options.batch.value_or(recipe.batch);
  if (options.quick && recipe.pretrain_epochs == 0) recipe.head_epochs = 0;
  return recipe;
}

double DigitsResult::seconds() const {
  return std::transform_reduce(stages.begin(), stages.end(), 0.0, std::plus(), std::mem_fn(&Stage::seconds));
}

Network digits_network(const DigitSet& set) {
  Network network = cnn(set.image, digit_maps(set.image), {head_neurons, set.classes.size()});
  Columns& columns = network.columns;
  columns.classes = set.classes;
  const Extent grid{set.image[0], set.image[1]};
  if (set.image[2] == 1) columns.figure = formats::figure_size(set.training.inputs, grid);
  if (columns.figure > 0) columns.canvas = grid;
  return network;
}

DigitsResult train_digits(const DigitSet& set, const DigitsOptions& options) {
  return DigitsRun(set, options).finish();
}

}  // namespace fascicle::studies
