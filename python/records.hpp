// What Python knows of the public structs and enums. A struct is the dataclass of the same name, or a dict.
#pragma once

#include <array>
#include <string_view>
#include <tuple>

#include "fascicle/fascicle.hpp"

namespace fascicle::python {

template <typename Struct>
struct Record;

// A structured binding must name every field, so one that a struct gains cannot be lost on its way through Python.
#define FASCICLE_RECORD(Struct, ...)                        \
  template <>                                               \
  struct Record<Struct> {                                   \
    static constexpr const char* name = #Struct;            \
    static constexpr std::string_view names = #__VA_ARGS__; \
    static auto fields(Struct& record) {                    \
      auto& [__VA_ARGS__] = record;                         \
      return std::tie(__VA_ARGS__);                         \
    }                                                       \
  }

FASCICLE_RECORD(Activation, kind, parameters);
FASCICLE_RECORD(Window, size, stride, padding);
FASCICLE_RECORD(Neurons, name, size, activation, gather, bias, biases, frozen, combine, grid, settles, formula);
FASCICLE_RECORD(Links, from_, to, delay, pairs, weights, window, pool, shares, transposed, frozen);
FASCICLE_RECORD(Fault, kind, neuron, source, value, instance, weight);
FASCICLE_RECORD(Scale, centre, factor, shift, log, clamps);
FASCICLE_RECORD(Encoding, categories, median, marks_missing);
FASCICLE_RECORD(Columns, inputs, targets, classes, lags, horizon, patch, encodings, canvas, figure);
FASCICLE_RECORD(Network, neurons, links, inputs, outputs, input_scaling, output_scaling, columns, faults, trainer,
                unsupervised);
FASCICLE_RECORD(ParameterView, name, first, shape);
FASCICLE_RECORD(LinkGroup, links, neurons, dense_links, from_, to);
FASCICLE_RECORD(PlanSummary, neurons, links, parameters, groups);

FASCICLE_RECORD(LayerOptions, activation, output_activation, normalise);
FASCICLE_RECORD(MapLayer, window, channels, pool);
FASCICLE_RECORD(CodeOptions, tied, winners);
FASCICLE_RECORD(FuzzySet, name, type, parameters);
FASCICLE_RECORD(FuzzyVariable, name, low, high, sets);
FASCICLE_RECORD(FuzzyRule, inputs, outputs, weight, any);
FASCICLE_RECORD(FuzzySystem, inputs, outputs, rules, and_method, or_method, implication, aggregation, defuzzifier);
FASCICLE_RECORD(FuzzyOptions, resolution, matlab);

FASCICLE_RECORD(Device, name, description, memory, gpu);
FASCICLE_RECORD(Path, device, schedule, lanes, detail, precision);
FASCICLE_RECORD(Patches, grid, channels, window, repeats_edges);

FASCICLE_RECORD(TrainerInfo, name, settings);
FASCICLE_RECORD(TrainOptions, trainer, settings, epochs, time, goal, check_every, batch, shuffle, loss, sequence_length,
                particles, init, validation_inputs, validation_targets, quantile, rows, validation_rows, folds,
                sample_weights, validation_weights, own_order, updates_per_epoch, patience, rate_schedule, warm_up,
                augment, corruption);
FASCICLE_RECORD(TrainResult, epochs, seconds, stopped, best, ranking, mse, validation_mse, current_mse,
                current_validation_mse, loss, validation_loss);
FASCICLE_RECORD(TrainerState, trainer, epochs, arrays);
FASCICLE_RECORD(CheckpointOptions, file, resume);
FASCICLE_RECORD(Pretrained, entry, autoencoder, parameters);
FASCICLE_RECORD(SearchOptions, trainer, settings, init, seed, bounds);
FASCICLE_RECORD(RolloutOptions, episodes, seed, steps, starts, trajectories);
FASCICLE_RECORD(Rollout, episodes, returns, lengths, final_states, trajectories);
FASCICLE_RECORD(EvolveOptions, trainer, settings, generations, time, goal, check_every, episodes, test_episodes, steps,
                normalise);
FASCICLE_RECORD(EvolveResult, generations, steps, seconds, stopped, mean_return, checks, test_returns,
                population_returns);

FASCICLE_RECORD(CampaignOptions, each, kind, measure, random, trials, pick, batch, episodes);
FASCICLE_RECORD(CurvePoint, faults, quartiles, not_finite);
FASCICLE_RECORD(CampaignResult, baseline, faults, values, curve, path);
FASCICLE_RECORD(Metrics, rows, mse, rmse, trivial_mse, accuracy, trivial_accuracy, log_loss, sensitivity, precision,
                auc, recalled, quantisation_error);

FASCICLE_RECORD(Model, network, parameters, instances, best, training, notes, options, train_file, test_file, remarks,
                ensemble, residuals);
FASCICLE_RECORD(Widths, inputs, outputs);
FASCICLE_RECORD(ModelOptions, layers, complete, tied, resolution, matlab);
FASCICLE_RECORD(Data, widths, inputs, targets, patches, weights);
FASCICLE_RECORD(DataOptions, format, header, targets, ignore, classes, inputs_only, widths, columns, target_file,
                categories, learn_encoding, weight);
FASCICLE_RECORD(FrameColumn, name, numbers, words);
FASCICLE_RECORD(DataInfo, widths, columns, table, latest, shares, input_scaling, output_scaling, image, remarks);

FASCICLE_RECORD(FitOptions, instances, time, importance, batch);
FASCICLE_RECORD(FitResult, model, folds, seconds, stopped, path, log_loss, accuracy, rmse, predictions, importance,
                remarks);

// All but `part`, which is for MPI's ranks.
template <>
struct Record<BatchOptions> {
  static constexpr const char* name = "BatchOptions";
  static constexpr std::string_view names =
      "instances, seed, device, schedule, variant, threads, shared_weights, parameters, precision, episodes";
  static auto fields(BatchOptions& o) {
    return std::tie(o.instances, o.seed, o.device, o.schedule, o.variant, o.threads, o.shared_weights, o.parameters,
                    o.precision, o.episodes);
  }
};

/// An enum's values in order, as strings.
constexpr std::string_view choices(Gather) { return "sum, product, min, max, distance, probor"; }
constexpr std::string_view choices(Combine) { return "product, min"; }
constexpr std::string_view choices(Pool) { return "none, max, mean, winner, centroid, bisector, som, mom, lom"; }
constexpr std::string_view choices(Fault::Kind) { return "stuck, remove, add, flip, noise"; }
constexpr std::string_view choices(Loss) { return "mse, cross_entropy, huber, quantile"; }
constexpr std::string_view choices(RateSchedule) { return "constant, linear, cosine"; }
constexpr std::string_view choices(Autoencoder) { return "patches, plain, denoising, winners"; }
constexpr std::string_view choices(Direction) { return "minimize, maximize"; }
constexpr std::string_view choices(Scaling) { return "range, standard, log"; }

}  // namespace fascicle::python
