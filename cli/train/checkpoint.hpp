#pragma once

#include <filesystem>

#include "api/checkpoint_file.hpp"
#include "cli/train/curves.hpp"
#include "cli/train/record.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// The command's checkpoint, which also keeps the curves of the report. It is one file however many ranks there are,
/// and they make each call together.
class Checkpoint final : public api::CheckpointFile {
 public:
  using CheckpointFile::CheckpointFile;

  /// Returns the epochs done. Refuses a checkpoint that another command wrote.
  std::size_t resume(Trainer& trainer, Curves& curves) const;

 private:
  [[nodiscard]] bool agreed(bool here, bool urgent) const override;
  [[nodiscard]] Model read_own_part() const override;
  void save_all_parts(const Model& model) const override;
  void give_warning(const std::string& text) const override;
  [[nodiscard]] std::string name_of(std::string key) const override { return key; }
  [[nodiscard]] std::string refusal(const std::string& changes) const override;
};

/// Of `--checkpoint` and `--resume`.
void check_checkpoint_options(const Arguments& arguments);

/// What a Checkpoint is to keep.
[[nodiscard]] Model with_curves(const Batch& batch, const Trainer& trainer, const Curves& curves);

/// Gives the network the scaling of the targets that the checkpoint in `file` was trained with, if that file exists.
/// Releases differ in which targets they scale, and a resumed run must go on as it began.
void keep_target_scaling(const std::filesystem::path& file, Network& network);

}  // namespace fascicle::cli
