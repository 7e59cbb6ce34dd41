#include "cli/train/checkpoint.hpp"

#include <fmt/format.h>

#include "cli/mpi/ranks.hpp"
#include "cli/mpi/sharded_model.hpp"
#include "cli/output.hpp"
#include "cli/setup.hpp"

namespace fascicle::cli {
namespace {

const std::string curves_array = std::string(formats::uncut_prefix) + "curves";
const std::string current_curves_array = std::string(formats::uncut_prefix) + "current_curves";

}  // namespace

bool Checkpoint::exists() const { return ranks().any(ranks().leads() && std::filesystem::exists(file_)); }

bool Checkpoint::due(bool urgent) const { return ranks().any(urgent || (ranks().leads() && Clock::now() >= next_)); }

std::size_t Checkpoint::resume(Trainer& trainer, Curves& curves) const {
  Model saved = formats::read_shard(file_.string(), {}, own_instances);
  if (!saved.training)
    throw Error(
        fmt::format("{}: is a model but not a checkpoint; to train it further, give it as MODEL", file_.string()));

  // Not every checkpoint has noted these.
  for (const char* key : {"the list of faults", "how the neurons work"}) saved.notes.insert(*record_.find(key));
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
  ranks().require_same({{file_.string(), fmt::to_string(saved.training->epochs)}},
                       "every machine must see the checkpoint that rank 0 wrote");
  const auto take_rows = [&](const std::string& name) {
    std::vector<float> rows = std::move(saved.training->arrays[name]);
    if (rows.size() % Curves::row_width != 0)
      throw Error(fmt::format("{}: its array {:?} is damaged", file_.string(), name));
    saved.training->arrays.erase(name);
    return rows;
  };
  curves = {take_rows(curves_array), take_rows(current_curves_array)};
  trainer.restore(*saved.training);
  return saved.training->epochs;
}

void Checkpoint::write(const Batch& batch, const Trainer& trainer, const Curves& curves) const {
  const std::size_t instances = std::max(batch.instances(), batch.options().part.whole);
  Model model{batch.network(), batch.parameters(), instances, batch.best(), trainer.state(), record_};
  model.training->arrays[curves_array] = curves.rows;
  if (!curves.current_rows.empty()) model.training->arrays[current_curves_array] = curves.current_rows;
  save_from_ranks(file_, model);
}

void Checkpoint::renew(const Batch& batch, const Trainer& trainer, const Curves& curves) {
  const Clock::time_point start = Clock::now();
  const std::string earlier = std::exchange(problem_, problem_of([&] { write(batch, trainer, curves); }));
  if (earlier.empty() && !problem_.empty()) warn(problem_ + "; training goes on, and will try again");
  next_ = start + 10 * (Clock::now() - start);
}

void keep_target_scaling(const std::filesystem::path& file, Network& network) {
  if (network.output_scaling.empty() || !std::filesystem::exists(file)) return;
  const Network saved = formats::read_shard(file.string(), {}, formats::best_instance).network;
  if (saved.input_scaling == network.input_scaling && saved.output_count() == network.output_count())
    network.output_scaling = saved.output_scaling;
}

}  // namespace fascicle::cli
