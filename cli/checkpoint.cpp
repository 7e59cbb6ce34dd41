#include "cli/checkpoint.hpp"

#include <fmt/format.h>

#include <bit>

#include "cli/output.hpp"
#include "cli/train_options.hpp"

namespace fascicle::cli {
namespace {

const std::string curves_array = "report.curves";

// In the manner of FNV-1a: enough to notice an honest change.
class Digest {
 public:
  Digest& add(std::uint32_t word) {
    value_ = (std::rotl(value_, 5) ^ word) * 0x100000001b3;
    return *this;
  }
  Digest& add(std::span<const float> values) {
    for (const float value : values) add(std::bit_cast<std::uint32_t>(value));
    return add(std::uint32_t(values.size()));
  }
  Digest& add(std::string_view text) {
    for (const unsigned char c : text) add(c);
    return add(0);
  }
  [[nodiscard]] std::string text() const { return fmt::format("{:016x}", value_); }

 private:
  std::uint64_t value_ = 0xcbf29ce484222325;
};

std::string digest_of(const Model& model) {
  Digest digest;
  const Network& network = model.network;
  for (const Neurons& group : network.neurons) {
    digest.add(fmt::format("{} {} {} {}", group.name, group.size, int(group.gather), group.bias)).add(group.biases);
    if (group.grid != Extent{1, 1}) digest.add(fmt::to_string(fmt::join(group.grid, "x")));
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
  return digest.add(model.parameters).text();
}

std::string scaling_digest(const Network& network) {
  Digest digest;
  for (const auto* scales : {&network.input_scaling, &network.output_scaling}) {
    for (const auto& [centre, factor, shift, log, clamps] : *scales)
      digest.add(std::array{centre, factor, shift, float(int(log) + 2 * int(clamps))});
  }
  return digest.text();
}

}  // namespace

Checkpoint::Checkpoint(std::filesystem::path file, const Model& start, const Parts& parts, const TrainOptions& options,
                       std::uint64_t seed, std::size_t pretrain_epochs)
    : file_(std::move(file)) {
  Digest data;
  for (const Data* part : {&parts.training, &parts.validation}) data.add(part->inputs).add(part->targets);
  record_ = {
      {"the model", digest_of(start)},
      {"the data or its split", data.text()},
      {"the scaling", scaling_digest(start.network)},
      {"--instances", fmt::to_string(start.instances)},
      {"--seed", fmt::to_string(seed)},
      {"--trainer", options.trainer},
      {"--check-every", fmt::to_string(options.check_every)},
      {"--loss", options.loss == Loss::mse ? "mse" : "cross-entropy"},
      {"--sequence-length", fmt::to_string(options.sequence_length)},
      {"--particles", fmt::to_string(options.particles)},
  };
  if (pretrain_epochs > 0) record_["--pretrain"] = fmt::to_string(pretrain_epochs);
  if (options.batch) record_["--batch"] = *options.batch == all_samples ? "all" : fmt::to_string(*options.batch);
  if (options.shuffle) record_["--shuffle"] = *options.shuffle ? "on" : "off";
  if (options.init) record_["--init"] = fmt::to_string(fmt::join(*options.init, ".."));
  for (const auto& [name, setting] : options.settings)
    record_[option_for(name)] = fmt::to_string(fmt::join(setting.values, ".."));
}

std::size_t Checkpoint::resume(Trainer& trainer, Curves& curves) const {
  Model saved = read_model(file_.string());
  if (!saved.training)
    throw Error(
        fmt::format("{}: is a model but not a checkpoint; to train it further, give it as MODEL", file_.string()));

  std::map<std::string, std::array<std::string, 2>> both;
  for (const auto& [key, value] : saved.notes) both[key] = {value, "not given"};
  for (const auto& [key, value] : record_)
    both[key] = {saved.notes.contains(key) ? saved.notes.at(key) : "not given", value};
  std::vector<std::string> changes;
  for (const auto& [key, values] : both) {
    if (values[0] == values[1]) continue;
    changes.push_back(key.starts_with("--") ? fmt::format("{} was {} and is {}", key, values[0], values[1])
                                            : key + " has changed");
  }
  if (!changes.empty()) {
    throw Error(fmt::format(
        "{}: the checkpoint does not match this command: {}; repeat the first command, or leave out --resume",
        file_.string(), fmt::join(changes, ", ")));
  }
  curves.rows = std::move(saved.training->arrays[curves_array]);
  saved.training->arrays.erase(curves_array);
  trainer.restore(*saved.training);
  return saved.training->epochs;
}

void Checkpoint::write(const Batch& batch, const Trainer& trainer, const Curves& curves) {
  const Clock::time_point start = Clock::now();
  Model model{batch.network(), batch.parameters(), batch.instances(), batch.best(), trainer.state(), record_};
  model.training->arrays[curves_array] = curves.rows;
  save(file_, model);
  next_ = start + 10 * (Clock::now() - start);
}

}  // namespace fascicle::cli
