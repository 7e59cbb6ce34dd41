#include "cli/train/record.hpp"

#include <fmt/format.h>

#include <bit>

#include "cli/mpi/ranks.hpp"
#include "cli/option_values.hpp"
#include "cli/train/train_options.hpp"

namespace fascicle::cli {
namespace {

// In the manner of FNV-1a: enough to notice an honest change.
class Digest {
 public:
  Digest& add(std::uint32_t word) {
    value_ = (std::rotl(value_, 5) ^ word) * 0x100000001b3;
    return *this;
  }
  Digest& add_each(std::span<const float> values) {
    for (const float value : values) add(std::bit_cast<std::uint32_t>(value));
    return *this;
  }
  Digest& add(std::span<const float> values) { return add_each(values).add(std::uint32_t(values.size())); }
  Digest& add(std::string_view text) {
    for (const unsigned char c : text) add(c);
    return add(0);
  }
  [[nodiscard]] std::string text() const { return fmt::format("{:016x}", value_); }

 private:
  std::uint64_t value_ = 0xcbf29ce484222325;
};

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
    if (entry.frozen) digest.add("frozen");
    if (!entry.pairs) continue;
    for (const auto& [source, target] : *entry.pairs) digest.add(source).add(target);
  }
  digest.add(fmt::format("{} > {}", fmt::join(network.inputs, " "), fmt::join(network.outputs, " ")));
  return digest;
}

std::string digest_on_all_ranks(const Model& model) {
  Digest digest = digest_of(model.network);
  std::size_t count = 0;
  ranks().relay(model.parameters, [&](std::span<const float> piece) {
    digest.add_each(piece);
    count += piece.size();
  });
  return ranks().from_leader(digest.add(std::uint32_t(count)).text());
}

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

std::string data_digest(std::initializer_list<const Data*> parts) {
  Digest digest;
  for (const Data* part : parts) digest.add(part->inputs).add(part->targets);
  return digest.text();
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
  if (options.init) record["--init"] = fmt::to_string(fmt::join(*options.init, ".."));
  for (const auto& [name, setting] : options.settings)
    record[option_for(name)] = fmt::to_string(fmt::join(setting.values, ".."));
  return record;
}

void require_same_files(Record record, std::span<const Network> networks) {
  Digest digest;
  for (const Network& network : networks) {
    digest.add(digest_of(network).text()).add(workings_digest(network));
    digest.add(scaling_digest(network)).add(faults_digest(network));
  }
  record["the model"] = digest.text();
  ranks().require_same(record, "every machine must see the same files");
}

}  // namespace

Record record_of(const Model& start, const Parts& parts, const TrainOptions& options, const BatchOptions& placement,
                 std::size_t pretrain_epochs) {
  Record record = trainer_record(options);
  record.insert({
      {"the model", digest_on_all_ranks(start)},
      {"the data or its split", data_digest({&parts.training, &parts.validation})},
      {"the scaling", scaling_digest(start.network)},
      {"how the neurons work", workings_digest(start.network)},
      {"the list of faults", faults_digest(start.network)},
      {"--instances", fmt::to_string(start.instances)},
      {"--seed", fmt::to_string(placement.seed)},
  });
  if (placement.precision != "float32") record["--precision"] = placement.precision;
  if (pretrain_epochs > 0) record["--pretrain"] = fmt::to_string(pretrain_epochs);
  return record;
}

void require_same_training(const Model& start, const Parts& parts, const TrainOptions& options) {
  if (ranks().count() == 1) return;
  Record record = trainer_record(options);
  record.insert({
      {"the data", data_digest({&parts.training, &parts.validation, &parts.test})},
      {"the limit", fmt::format("{} {} {}", options.epochs, options.time, options.goal)},
      {"--instances", fmt::to_string(start.instances)},
  });
  require_same_files(std::move(record), {&start.network, 1});
}

void require_same_campaign(std::span<const Network> specimens, const Data& data) {
  if (ranks().count() > 1) require_same_files({{"the data", data_digest({&data})}}, specimens);
}

}  // namespace fascicle::cli
