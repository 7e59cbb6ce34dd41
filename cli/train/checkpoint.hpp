#pragma once

#include <chrono>
#include <filesystem>
#include <utility>

#include "cli/train/curves.hpp"
#include "cli/train/record.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// A model with the trainer's state, and a record of all that the result depends on. It is one file however
/// many ranks there are, and they make each call together.
class Checkpoint {
 public:
  Checkpoint(std::filesystem::path file, Record record) : file_(std::move(file)), record_(std::move(record)) {}

  [[nodiscard]] bool exists() const;
  /// Returns the epochs done. Refuses a checkpoint that another command wrote.
  std::size_t resume(Trainer& trainer, Curves& curves) const;

  void write(const Batch& batch, const Trainer& trainer, const Curves& curves) const;
  /// Writes likewise, but only warns of a failure: training is worth more than its checkpoint.
  void renew(const Batch& batch, const Trainer& trainer, const Curves& curves);
  /// Why the last renewal failed, if it did.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  /// False while writing again would take more than a tenth of the time, unless it is `urgent` on some rank.
  [[nodiscard]] bool due(bool urgent) const;

 private:
  using Clock = std::chrono::steady_clock;

  std::filesystem::path file_;
  Record record_;
  Clock::time_point next_;
  std::string problem_;
};

/// Gives the network the scaling of the targets that the checkpoint in `file` was trained with, if that file exists.
/// Releases differ in which targets they scale, and a resumed run must go on as it began.
void keep_target_scaling(const std::filesystem::path& file, Network& network);

}  // namespace fascicle::cli
