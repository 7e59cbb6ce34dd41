#include "api/record.hpp"

#include <algorithm>

namespace fascicle::api {

Digest digest_of(const Network& network) {
  Digest digest;
  for (const Neurons& group : network.neurons) {
    digest.add(fmt::format("{} {} {} {}", group.name, group.size, int(group.gather), group.bias)).add(group.biases);
    if (group.grid != Extent{1, 1}) digest.add(fmt::to_string(fmt::join(group.grid, "x")));
    if (!group.formula.empty()) digest.add(group.formula);
    for (const Activation& activation : group.activation) {
      digest.add(activation.kind);
      for (const auto& [name, value] : activation.parameters) digest.add(name).add({&value, 1});
    }
  }
  for (const Links& entry : network.links) {
    digest.add(entry.from).add(entry.to).add(std::uint32_t(entry.delay)).add(entry.weights);
    if (const auto& window = entry.window) {
      digest.add(fmt::format("{} {} {} {}", int(entry.pool), fmt::join(window->size, "x"),
                             fmt::join(window->stride, "x"), fmt::join(window->padding, "x")));
    }
    if (entry.shares) digest.add(std::uint32_t(*entry.shares)).add(std::uint32_t(entry.transposed));
    if (entry.transposed && !entry.shares) digest.add("transposed");
    if (entry.frozen) digest.add("frozen");
    if (!entry.pairs) continue;
    for (const auto& [source, target] : *entry.pairs) digest.add(source).add(target);
  }
  digest.add(fmt::format("{} > {}", fmt::join(network.inputs, " "), fmt::join(network.outputs, " ")));
  return digest;
}

namespace {

std::string scaling_digest(const Network& network) {
  Digest digest;
  for (const auto* scales : {&network.input_scaling, &network.output_scaling}) {
    for (const auto& [centre, factor, shift, log, clamps] : *scales)
      digest.add(std::array{centre, factor, shift, float(int(log) + 2 * int(clamps))});
  }
  return digest.text();
}

// Apart from the model's digest, which must stay as stored checkpoints have it.
std::string workings_digest(const Network& network) {
  Digest digest;
  for (const Neurons& group : network.neurons)
    digest.add(fmt::format("{} {} {}", group.frozen, int(group.combine), group.settles));
  for (const Links& entry : network.links) digest.add(std::uint32_t(entry.pool));
  return digest.text();
}

std::string faults_digest(const Network& network) {
  Digest digest;
  for (const Fault& fault : network.faults) digest.add(to_string(fault));
  return digest.text();
}

std::string loss_text(const TrainOptions& options) {
  constexpr std::array names{"mse", "cross-entropy", "huber", "quantile"};
  const std::string name = names.at(static_cast<std::size_t>(options.loss));
  return options.loss == Loss::quantile ? fmt::format("{}:{}", name, options.quantile) : name;
}

std::string lists_digest(const std::vector<RowList>& lists) {
  Digest digest;
  for (const RowList& list : lists) {
    digest.add(std::uint32_t(list.size()));
    for (const std::uint32_t row : list) digest.add(row);
  }
  return digest.text();
}

}  // namespace

std::string option_for(std::string setting) {
  std::ranges::replace(setting, '_', '-');
  return "--" + setting;
}

Record trainer_record(const TrainOptions& options) {
  Record record{
      {"--trainer", options.trainer},
      {"--check-every", fmt::to_string(options.check_every)},
      {"--loss", loss_text(options)},
      {"--sequence-length", fmt::to_string(options.sequence_length)},
      {"--particles", fmt::to_string(options.particles)},
  };
  if (options.batch) record["--batch"] = *options.batch == all_samples ? "all" : fmt::to_string(*options.batch);
  if (options.shuffle) record["--shuffle"] = *options.shuffle ? "on" : "off";
  if (options.folds > 0) record["--folds"] = fmt::to_string(options.folds);
  if (options.patience > 0) record["--patience"] = fmt::to_string(options.patience);
  if (options.own_order) record["--own-order"] = "on";
  if (options.updates_per_epoch > 0) record["--updates-per-epoch"] = fmt::to_string(options.updates_per_epoch);
  if (options.warm_up > 0) record["--warm-up"] = fmt::to_string(options.warm_up);
  if (options.augment) record["--augment"] = "on";
  if (options.corruption > 0) record["--corruption"] = fmt::to_string(options.corruption);
  if (options.rate_schedule != RateSchedule::constant)
    record["--rate-schedule"] = options.rate_schedule == RateSchedule::linear ? "linear" : "cosine";
  if (!options.sample_weights.empty() || !options.validation_weights.empty())
    record["the weighting of the rows"] = Digest().add(options.sample_weights).add(options.validation_weights).text();
  if (!options.rows.empty()) record["the choice of rows"] = lists_digest(options.rows);
  if (!options.validation_rows.empty()) record["the choice of validation rows"] = lists_digest(options.validation_rows);
  if (options.init) record["--init"] = fmt::to_string(fmt::join(*options.init, ".."));
  for (const auto& [name, setting] : options.settings)
    record[option_for(name)] = fmt::to_string(fmt::join(setting.values, ".."));
  return record;
}

std::string whole_digest(std::span<const Network> networks) {
  Digest digest;
  for (const Network& network : networks) {
    digest.add(digest_of(network).text()).add(workings_digest(network));
    digest.add(scaling_digest(network)).add(faults_digest(network));
  }
  return digest.text();
}

Record training_record(const Network& network, const Digests& digests, const TrainOptions& options,
                       const BatchOptions& placement) {
  Record record = trainer_record(options);
  record.insert({
      {"the model", digests.model},
      {"the data or its split", digests.data},
      {"the scaling", scaling_digest(network)},
      {"how the neurons work", workings_digest(network)},
      {"the list of faults", faults_digest(network)},
      {"--instances", fmt::to_string(placement.instances)},
      {"--seed", fmt::to_string(placement.seed)},
  });
  if (placement.precision != "float32") record["--precision"] = placement.precision;
  return record;
}

}  // namespace fascicle::api
