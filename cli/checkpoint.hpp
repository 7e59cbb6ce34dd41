#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <string>

#include "cli/curves.hpp"
#include "cli/training_data.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// A model with the trainer's state, and a record of all that the result depends on.
class Checkpoint {
 public:
  /// `start` is the model before training.
  Checkpoint(std::filesystem::path file, const Model& start, const Parts& parts, const TrainOptions& options,
             std::uint64_t seed, std::size_t pretrain_epochs);

  [[nodiscard]] bool exists() const { return std::filesystem::exists(file_); }
  /// Returns the epochs done. Refuses a checkpoint that another command wrote.
  std::size_t resume(Trainer& trainer, Curves& curves) const;

  void write(const Batch& batch, const Trainer& trainer, const Curves& curves);
  /// False while writing again would take more than a tenth of the time.
  [[nodiscard]] bool due() const { return Clock::now() >= next_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::filesystem::path file_;
  std::map<std::string, std::string> record_;
  Clock::time_point next_;
};

}  // namespace fascicle::cli
