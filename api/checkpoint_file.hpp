#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <utility>

#include "api/record.hpp"
#include "fascicle/files.hpp"

namespace fascicle::api {

/// A model with the trainer's state, and a record of all that the result depends on. The command overrides the virtual
/// functions, to share one file among its ranks and to speak of its flags.
class CheckpointFile {
 public:
  CheckpointFile(std::filesystem::path file, Record record);
  virtual ~CheckpointFile() = default;

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  [[nodiscard]] bool exists() const;
  /// Refuses a checkpoint that has another record.
  [[nodiscard]] TrainerState read() const;

  /// The model must have its `training`.
  void write(Model model) const;
  /// Writes likewise, but only warns of a failure: training is worth more than its checkpoint.
  void renew(const std::function<Model()>& model);
  /// Why the last renewal failed, if it did.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  /// Whether to renew it now. Unless that is `urgent`, it takes at most a tenth of the time.
  [[nodiscard]] bool due(bool urgent) const { return agreed(Clock::now() >= next_, urgent); }
  /// Likewise at a trainer's check.
  [[nodiscard]] bool due(const TrainResult& check, const TrainOptions& options, bool interrupted) const;

 private:
  using Clock = std::chrono::steady_clock;

  /// Whether `urgent` is true in any process, or `here` in the one that writes.
  [[nodiscard]] virtual bool agreed(bool here, bool urgent) const { return here || urgent; }
  [[nodiscard]] virtual Model read_own_part() const { return read_model(file_.string()); }
  virtual void save_all_parts(const Model& model) const { write_model(file_, model); }
  virtual void give_warning(const std::string& text) const;
  /// What the user calls the option that has this key in the record.
  [[nodiscard]] virtual std::string name_of(std::string key) const;
  [[nodiscard]] virtual std::string refusal(const std::string& changes) const;

  std::filesystem::path file_;
  Record record_;
  Clock::time_point next_;
  std::string problem_;
};

/// What a checkpoint keeps of a batch in training.
[[nodiscard]] Model model_in_training(const Batch& batch, TrainerState state);

}  // namespace fascicle::api
