#include "api/checkpoint_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/runtime/scope.hpp"
#include "fascicle/error.hpp"
#include "formats/io/text.hpp"

namespace fascicle::api {
namespace {

// Going on from a check that ended training by its errors, or that only this --epochs brought about, would give
// another result than a run left alone. Going on from the check before it gives the same.
bool can_resume_from(const TrainResult& check, const TrainOptions& options) {
  if (check.stopped == "epochs") return check.validation_mse.empty() || check.epochs % options.check_every == 0;
  return check.stopped.empty() || check.stopped == "time";
}

}  // namespace

CheckpointFile::CheckpointFile(std::filesystem::path file, Record record)
    : file_(std::move(file)), record_(std::move(record)) {
  if (formats::extension_of(file_) != ".safetensors")
    throw UsageError(fmt::format("{}: a checkpoint must be a .safetensors file", file_.string()));
}

bool CheckpointFile::exists() const {
  std::error_code unreadable;  // then writing it fails, and says why
  return agreed(std::filesystem::exists(file_, unreadable), false);
}

bool CheckpointFile::due(const TrainResult& check, const TrainOptions& options, bool interrupted) const {
  return can_resume_from(check, options) && due(interrupted || !check.stopped.empty());
}

TrainerState CheckpointFile::read() const {
  Model saved = read_own_part();
  if (!saved.training) {
    throw Error(fmt::format("{}: is a model but not a checkpoint; to train it further, start from it as the model",
                            file_.string()));
  }
  if (saved.notes.empty()) {
    throw Error(fmt::format("{}: has a trainer's state but no record of its job to check; restore a Trainer from it",
                            file_.string()));
  }
  // Not every checkpoint has noted these.
  for (const char* key : {"the list of faults", "how the neurons work"}) {
    if (record_.contains(key)) saved.notes.insert(*record_.find(key));
  }
  std::map<std::string, std::array<std::string, 2>> both;
  for (const auto& [key, value] : saved.notes) both[key] = {value, "not given"};
  for (const auto& [key, value] : record_)
    both[key] = {saved.notes.contains(key) ? saved.notes.at(key) : "not given", value};
  std::vector<std::string> changes;
  for (const auto& [key, values] : both) {
    if (values[0] == values[1]) continue;
    changes.push_back(key.starts_with("--") ? fmt::format("{} was {} and is {}", name_of(key), values[0], values[1])
                                            : key + " has changed");
  }
  if (!changes.empty()) throw Error(file_.string() + ": " + refusal(fmt::to_string(fmt::join(changes, ", "))));
  return std::move(*saved.training);
}

Model model_in_training(const Batch& batch, TrainerState state) {
  const std::size_t instances = std::max(batch.instances(), batch.options().part.whole);
  return {batch.network(), batch.parameters(), instances, batch.best(), std::move(state)};
}

void CheckpointFile::write(Model model) const {
  model.notes = record_;
  save_all_parts(model);
}

void CheckpointFile::renew(const std::function<Model()>& model) {
  const Clock::time_point start = Clock::now();
  try {
    write(model());
    problem_.clear();
  } catch (const Error& error) {
    const bool is_news = std::exchange(problem_, error.what()).empty();
    if (is_news) give_warning(problem_ + "; training goes on, and will try again");
  }
  next_ = start + 10 * (Clock::now() - start);
}

void CheckpointFile::give_warning(const std::string& text) const { engine::warn(text); }

std::string CheckpointFile::name_of(std::string key) const {
  std::ranges::replace(key, '-', '_');
  return key.substr(2);
}

std::string CheckpointFile::refusal(const std::string& changes) const {
  return fmt::format("the checkpoint does not match this training: {}; repeat the first call, or do not resume",
                     changes);
}

}  // namespace fascicle::api
