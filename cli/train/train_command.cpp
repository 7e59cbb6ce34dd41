#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

#include "cli/destinations.hpp"
#include "cli/model_file.hpp"
#include "cli/mpi/rank_device.hpp"
#include "cli/mpi/ranks.hpp"
#include "cli/mpi/sharded_model.hpp"
#include "cli/network_kinds.hpp"
#include "cli/option_values.hpp"
#include "cli/output.hpp"
#include "cli/pictures/weight_plots.hpp"
#include "cli/progress.hpp"
#include "cli/setup.hpp"
#include "cli/train/checkpoint.hpp"
#include "cli/train/curves.hpp"
#include "cli/train/train_options.hpp"
#include "cli/train/training_data.hpp"
#include "formats/models/models.hpp"
#include "formats/prepare/class_rows.hpp"

namespace fascicle::cli {
namespace {

// Better to hear before training than after that the weights have no room. A checkpoint has them too.
void check_room_for(const Arguments& arguments, const Network& network, std::size_t instances) {
  const std::size_t bytes = network.parameter_count() * sizeof(float);
  for (const char* option : {"-o", "--checkpoint"}) {
    const std::string file = arguments.text(option);
    if (!file.empty()) check_room(file, is_safetensors(file) ? instances * bytes : bytes);
  }
}

double links_to_train(const Model& model, const Data& data, const TrainOptions& options) {
  constexpr double passes_of_a_gradient = 3;
  const double passes = has_particles(options) ? double(options.particles) : passes_of_a_gradient;
  return links_for(model, double(data.rows()) * double(options.epochs) * passes);
}

/// For a checkpoint's record, which names the autoencoder only if it is not the default.
std::string pretraining_of(const Arguments& arguments) {
  const std::size_t epochs = arguments.count("--pretrain", 0);
  if (epochs == 0) return "";
  if (read_autoencoder(arguments) == Autoencoder::patches) return fmt::to_string(epochs);
  return fmt::format("{} --autoencoder {}", epochs, arguments.text("--autoencoder"));
}

/// False if it was interrupted.
bool pretrain_kernels(const Arguments& arguments, Batch& batch, const Data& data, TrainOptions options) {
  options.epochs = arguments.count("--pretrain", 0);
  if (options.epochs == 0 && arguments.has("--autoencoder")) warn("--autoencoder does nothing without --pretrain");
  if (options.epochs == 0) return true;
  if (options.init)
    throw UsageError("--init or --params would draw anew the kernels that --pretrain gives; leave one out");
  ProgressBar bar(arguments);
  const auto on_epoch = [&](std::size_t entry, std::size_t epochs) {
    bar.show(double(epochs) / double(options.epochs), fmt::format("pretraining {:?}", batch.network().links[entry].to));
    return !stop_requested();
  };
  pretrain(batch, data.input_view(), options, on_epoch, read_autoencoder(arguments));
  return !ranks().any(stop_requested());
}

TrainResult run_trainer(const Arguments& arguments, Batch& batch, const Data& data, const TrainOptions& options,
                        std::optional<Checkpoint>& checkpoint, Curves& curves) {
  catch_stop_requests();
  const bool resumes = arguments.flag("--resume") && checkpoint->exists();
  if (!resumes && !pretrain_kernels(arguments, batch, data, options)) {
    TrainOptions only_check = options;
    only_check.epochs = 0;
    TrainResult result = fascicle::train(batch, data.input_view(), targets_of(data), only_check);
    result.stopped = "interrupted";
    curves.add(result, true);
    return result;
  }
  Trainer trainer(batch, data.input_view(), targets_of(data), options);
  if (resumes) {
    note(arguments, fmt::format("going on from epoch {}", checkpoint->resume(trainer, curves)));
  } else if (checkpoint) {
    if (checkpoint->exists()) warn("replacing the earlier checkpoint, since --resume was not given");
    if (arguments.flag("--resume")) note(arguments, "there is no checkpoint yet, so training starts anew");
    checkpoint->write(with_curves(batch, trainer, curves));
  }
  ProgressBar bar(arguments);
  TrainResult result = trainer.run([&](const TrainResult& check) {
    const bool interrupted = stop_requested();
    if (ranks().leads() && (checkpoint || arguments.has("--report"))) curves.add(check);
    if (checkpoint && checkpoint->due(check, options, interrupted)) {
      checkpoint->renew([&] { return with_curves(batch, trainer, curves); });
    }
    bar.show(check, options);
    return !interrupted;
  });
  curves.add(result, true);
  return result;
}

class Summary {
 public:
  Summary(const TrainOptions& options, const TrainResult& result)
      : best_(result.best),
        many_(result.mse.size() > 1),
        headline_(fmt::format("trained {} by {} for {} in {:.3g} s (stopped: {})",
                              counted(result.mse.size(), "instance"), options.trainer, counted(result.epochs, "epoch"),
                              result.seconds, result.stopped)),
        json_{{"instances", result.mse.size()}, {"trainer", options.trainer}, {"epochs", result.epochs},
              {"seconds", result.seconds},      {"stopped", result.stopped},  {"best", result.best},
              {"ranks", ranks().count()}} {
    table_.push_back({"", many_ ? fmt::format("best (instance {})", best_) : "result"});
    if (many_) table_[0].insert(table_[0].end(), {"median", "highest"});
    if (result.validation_mse.empty()) return;
    json_["current_mse"] = result.current_mse;
    json_["current_validation_mse"] = result.current_validation_mse;
  }

  void add_errors(const std::string& part, const std::vector<float>& errors, const std::string& kind = "mse") {
    if (errors.empty()) return;
    json_[part == "training" ? kind : part + "_" + kind] = errors;
    const Quartiles spread = quartiles(errors);
    table_.push_back({part + " " + kind, fmt::format("{:.6g}", errors[best_])});
    if (many_)
      table_.back().insert(table_.back().end(), {fmt::format("{:.6g}", spread[2]), fmt::format("{:.6g}", spread[4])});
  }

  void add_accuracy(const std::string& part, double accuracy) {
    json_[part + "_accuracy"] = accuracy;
    table_.push_back({part + " accuracy", fmt::format("{:.6g}", accuracy)});
  }

  void print(const Arguments& arguments, const Path& path) const {
    if (arguments.flag("--json")) return cli::print(json_, path);
    fmt::print("{}\n", headline_);
    print_table(table_);
    note(arguments, describe(path));
  }

 private:
  std::size_t best_;
  bool many_;
  std::string headline_;
  Json json_;
  std::vector<std::vector<std::string>> table_;
};

// The best instance's, on the parts that it was not trained on.
void add_accuracies(const Arguments& arguments, const Model& best, const Parts& parts, Summary& summary) {
  for (const auto& [name, data] : {std::pair("validation", &parts.validation), std::pair("test", &parts.test)}) {
    if (data->rows() == 0 || !formats::are_classes(data->target_view())) continue;
    Batch batch = load(best, batch_options(arguments, links_for(best, double(data->rows()))));
    summary.add_accuracy(name, *metrics(batch.run(data->input_view()), data->target_view()).accuracy);
  }
}

// Whether the sum of the squared errors passes the greatest float even for outputs of 0.
bool squares_overflow(const Data& data) {
  double sum = 0;
  for (const double target : data.targets.empty() ? data.inputs : data.targets) sum += target * target;
  return sum > std::numeric_limits<float>::max();
}

void report_divergence(const Arguments& arguments, const TrainResult& result, const Parts& parts) {
  constexpr std::size_t most_named = 10;
  std::vector<std::size_t> lost;
  for (std::size_t i = 0; i < result.mse.size(); ++i) {
    if (!std::isfinite(result.mse[i])) lost.push_back(i);
  }
  if (lost.size() == result.mse.size()) {
    if (squares_overflow(parts.training) || squares_overflow(parts.validation)) {
      throw Error(fmt::format(
          "the targets are so large that their squared errors overflow a 32-bit float, so {} was not written; divide "
          "them by a constant",
          arguments.text("-o")));
    }
    throw Error(fmt::format(
        "training diverged, so {} was not written; try a lower --rate, --scale standard or another --trainer",
        arguments.text("-o")));
  }
  if (lost.empty()) return;
  warn(fmt::format("{} of {} instances diverged, and will never be picked: {}{}", lost.size(), result.mse.size(),
                   fmt::join(std::span(lost).first(std::min(lost.size(), most_named)), ", "),
                   lost.size() > most_named ? ", ..." : ""));
}

void train(const Arguments& given) {
  const Arguments arguments = with_model_defaults(given);
  check_checkpoint_options(arguments);
  Setup setup = open_setup(arguments, own_instances);
  if (ranks().shard_of(setup.model.instances).count == 0) return catch_stop_requests();
  TrainOptions options = read_trainer_options(arguments, setup.model);
  const Report report = prepare_destinations(arguments, "-o");
  const Parts parts = prepare_training_data(arguments, setup);
  if (arguments.flag("--resume")) keep_target_scaling(arguments.text("--checkpoint"), setup.model.network);
  use_parts(arguments, parts, options);
  if (ranks().leads()) formats::check_writable(arguments.text("-o"), {setup.model.network});
  require_same_training(setup.model, parts, options);

  const BatchOptions placement =
      with_rank_device(arguments, batch_options(arguments, links_to_train(setup.model, parts.training, options)));
  note_rank_device(arguments, placement);
  std::optional<Checkpoint> checkpoint;
  if (arguments.has("--checkpoint")) {
    checkpoint.emplace(arguments.text("--checkpoint"),
                       record_of(setup.model, parts, options, placement, pretraining_of(arguments)));
  }
  Model trained{.instances = setup.model.instances,
                .options = setup.model.options,
                .train_file = setup.model.train_file,
                .test_file = setup.model.test_file};
  const std::optional<States> states = states_of(setup.model.network);
  if (states && options.trainer == "hebb" &&
      (!setup.model.parameters.empty() || !setup.model.network.links.at(0).weights.empty())) {
    warn("hebb replaces the net's weights, so it keeps only the patterns of this data");
  }
  Batch batch = load_own_shard(std::move(setup.model), placement);
  if (ranks().leads()) check_room_for(arguments, batch.network(), trained.instances);
  Curves curves;
  const TrainResult result = run_trainer(arguments, batch, parts.training, options, checkpoint, curves);
  const Path path = batch.path();
  if (const std::optional<States> now = states_of(batch.network())) {
    if (now != states) note(arguments, "the patterns are of 0 and 1, which became the net's states");
    warn_of_other_states(*now, parts.training);
  }

  trained.network = batch.network();
  trained.parameters = batch.parameters();
  trained.best = result.best;
  if (std::isfinite(result.mse[result.best]))
    save_or_rescue(arguments.text("-o"), [&](const auto& file) { save_from_ranks(file, trained); });
  std::vector<float> test_mse;
  if (parts.test.rows() > 0)
    test_mse = ranks().join<float>(batch.loss(parts.test.input_view(), targets_of(parts.test)));
  const Model best = best_of_ranks(trained);
  if (!ranks().leads()) return;

  if (report) curves.write(report, options, result, test_mse);
  if (report && std::isfinite(result.mse[result.best])) {
    draw_weight_plots(report, best.network.with_parameters(best.parameters), setup.data.info(), parts.training,
                      batch_options(arguments, 0));
  }

  Summary summary(options, result);
  summary.add_errors("training", result.mse);
  summary.add_errors("validation", result.validation_mse);
  summary.add_errors("test", test_mse);
  if (options.loss != Loss::mse) {
    summary.add_errors("training", result.loss, "loss");
    summary.add_errors("validation", result.validation_loss, "loss");
  }
  add_accuracies(arguments, best, parts, summary);
  summary.print(arguments, path);
  report_divergence(arguments, result, parts);
  if (checkpoint && !checkpoint->problem().empty()) throw Error(checkpoint->problem() + "; the model was saved");
}

}  // namespace

Command train_command() {
  return {"train",
          "Train a population of networks, and save it; Ctrl-C stops early, and saves too",
          "train mlp:_,16,_ flowers.csv -o flowers.safetensors --instances 256 --split 60/20/20",
          joined({model_options(),
                  data_options(),
                  {{"-o", "FILE", "the trained model: .safetensors, or its best as .json, .onnx, .net, .ann or .c", "",
                    true},
                   {"--checkpoint", "FILE", "keep all that is needed to go on in this .safetensors file"},
                   {"--resume", "", "go on from the checkpoint, to --epochs in all"},
                   {"--pretrain", "N", "first train each convolution as an autoencoder, for so many epochs", "0"},
                   {"--autoencoder", autoencoder_choices, "the kind that --pretrain trains", "patches"},
                   {"--report", "FOLDER", "draw the error curves, and the best instance's kernels, filters or map"}},
                  training_data_options(),
                  trainer_options()}),
          train,
          true};
}

}  // namespace fascicle::cli
