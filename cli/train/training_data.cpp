#include "cli/train/training_data.hpp"

#include <fmt/format.h>

#include "cli/network_kinds.hpp"
#include "cli/option_values.hpp"
#include "cli/output.hpp"

namespace fascicle::cli {
namespace {

Parts split_data(const Arguments& arguments, Setup& setup) {
  const DataInfo& info = setup.data.info();
  const auto shares = arguments.has("--split") ? read_split(arguments) : info.shares;
  if (!shares && arguments.has("--split-order")) warn("--split-order does nothing without --split");
  if (!shares) return {setup.data.read()};
  const bool delays = has_delays(setup.model.network);
  if (delays && arguments.text("--split-order") == "random") {
    arguments.reject("--split-order", "only file for a network with delays, whose rows are time steps");
  }
  const bool in_order = arguments.has("--split-order")
                            ? arguments.text("--split-order") == "file"
                            : delays || info.columns.lags > 0 || info.columns.horizon > 0 || info.shares;
  auto [training, validation, test] = fascicle::split(
      setup.data.read(), *shares, in_order ? std::nullopt : std::optional(arguments.count("--seed", 0)));
  note(arguments, fmt::format("split {} into {} for training, {} for validation and {} for the test",
                              in_order ? "in file order" : "at random", counted(training.rows(), "row"),
                              validation.rows(), test.rows()));
  return {std::move(training), std::move(validation), std::move(test)};
}

void scale(const Arguments& arguments, Setup& setup, const Data& training) {
  Network& network = setup.model.network;
  const DataInfo& info = setup.data.info();
  const std::string choice = arguments.text("--scale");
  const bool scaled = !network.input_scaling.empty() || !network.output_scaling.empty();
  const bool weighted = has_weights(setup.model);
  if (choice == "auto" && !scaled && !info.input_scaling.empty()) {
    network.input_scaling = info.input_scaling;
    network.output_scaling = info.output_scaling;
    return note(arguments, "scaled the inputs and targets by the ranges that the file gives");
  }
  if (choice == "auto" && (scaled || weighted || !info.table || network.unsupervised)) return;
  if (choice != "none" && (network.trainer == "cd" || settles(network))) {
    arguments.reject("--scale", "only auto or none for an RBM or a Hopfield net");
  }
  if (weighted && (scaled || choice != "none"))
    warn("--scale replaces the scaling that the model's weights were made for");
  if (choice == "none") {
    network.input_scaling.clear();
    network.output_scaling.clear();
    return;
  }
  fit_scaling(network, training,
              choice == "range" ? Scaling::range
              : choice == "log" ? Scaling::log
                                : Scaling::standard);
  note(arguments, fmt::format("scaled the inputs {}{}; results are in your units, and --scale none turns this off",
                              choice == "range" ? "to [-1, 1]"
                              : choice == "log" ? "to standardised logarithms"
                                                : "to mean 0 and standard deviation 1",
                              network.output_scaling.empty() ? "" : ", and the targets into the outputs' range"));
}

// The test part stays as the world is.
void rebalance(const Arguments& arguments, const Network& network, Parts& parts) {
  if (!arguments.has("--rebalance")) return;
  const double share = read_rebalance(arguments);
  if (has_delays(network))
    throw UsageError("--rebalance cannot drop rows for a network with delays, whose rows are time steps");
  for (Data* part : {&parts.training, &parts.validation}) {
    if (part->rows() > 0) *part = rebalanced(*part, share, arguments.count("--seed", 0));
  }
  note(arguments, fmt::format("rebalanced to {} for training and {} for validation",
                              counted(parts.training.rows(), "row"), parts.validation.rows()));
}

}  // namespace

Options training_data_options() {
  return under("The data",
               {
                   {"--scale", "auto|none|range|standard|log",
                    "range takes each input to -1..1, standard to mean 0 and deviation 1, and log does that to its "
                    "logarithm; auto is standard for a new model on a table",
                    "auto"},
                   {"--split", "A/B[/C]",
                    "the shares for training, validation and test; each instance keeps its best by validation [all for "
                    "training]"},
                   {"--split-order", "random|file",
                    "how the rows are dealt to the parts [random by class; file for a series and for .samples]"},
                   {"--folds", "K", "instance i validates on fold i mod K, and trains on the other rows [no folds]"},
                   {"--weight", "COLUMN", "the column that has each row's weight in the loss [all rows alike]"},
                   {"--rebalance", "SHARE",
                    "drop rows of the commoner of two classes until the rarer has this share [keep all]"},
               });
}

void use_parts(const Arguments& arguments, const Parts& parts, TrainOptions& options) {
  options.sample_weights = parts.training.weights;
  if (arguments.has("--folds")) options.folds = arguments.count("--folds", 2);
  if (parts.validation.rows() == 0) return;
  if (options.folds > 0)
    throw UsageError("--folds validates by itself, so --split must have no share for that, as in 80/0/20");
  options.validation_inputs = parts.validation.input_view();
  options.validation_targets = targets_of(parts.validation);
  options.validation_weights = parts.validation.weights;
}

Parts prepare_training_data(const Arguments& arguments, Setup& setup) {
  if (const std::size_t classes = setup.model.network.columns.classes.size(); classes > 0)
    note(arguments, fmt::format("the target has {} classes", classes));
  Parts parts = split_data(arguments, setup);
  rebalance(arguments, setup.model.network, parts);
  scale(arguments, setup, parts.training);
  return parts;
}

}  // namespace fascicle::cli
