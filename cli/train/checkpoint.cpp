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

bool Checkpoint::agreed(bool here, bool urgent) const { return ranks().any(urgent || (ranks().leads() && here)); }

Model Checkpoint::read_own_part() const { return formats::read_shard(file().string(), {}, own_instances); }

void Checkpoint::save_all_parts(const Model& model) const { save_from_ranks(file(), model); }

void Checkpoint::give_warning(const std::string& text) const { warn(text); }

std::string Checkpoint::refusal(const std::string& changes) const {
  return fmt::format("the checkpoint does not match this command: {}; repeat the first command, or leave out --resume",
                     changes);
}

std::size_t Checkpoint::resume(Trainer& trainer, Curves& curves) const {
  TrainerState saved = read();
  ranks().require_same({{file().string(), fmt::to_string(saved.epochs)}},
                       "every machine must see the checkpoint that rank 0 wrote");
  const auto take_rows = [&](const std::string& name) {
    std::vector<float> rows = std::move(saved.arrays[name]);
    if (rows.size() % Curves::row_width != 0)
      throw Error(fmt::format("{}: its array {:?} is damaged", file().string(), name));
    saved.arrays.erase(name);
    return rows;
  };
  curves = {take_rows(curves_array), take_rows(current_curves_array)};
  trainer.restore(saved);
  return saved.epochs;
}

Model with_curves(const Batch& batch, const Trainer& trainer, const Curves& curves) {
  TrainerState state = trainer.state();
  state.arrays[curves_array] = curves.rows;
  if (!curves.current_rows.empty()) state.arrays[current_curves_array] = curves.current_rows;
  return api::model_in_training(batch, std::move(state));
}

void check_checkpoint_options(const Arguments& arguments) {
  if (arguments.flag("--resume") && !arguments.has("--checkpoint"))
    throw UsageError("--resume needs --checkpoint FILE");
  if (arguments.has("--checkpoint") && !is_safetensors(arguments.text("--checkpoint"))) {
    arguments.reject("--checkpoint", "a .safetensors file");
  }
}

void keep_target_scaling(const std::filesystem::path& file, Network& network) {
  if (network.output_scaling.empty() || !std::filesystem::exists(file)) return;
  const Network saved = formats::read_shard(file.string(), {}, formats::best_instance).network;
  if (saved.input_scaling == network.input_scaling && saved.output_count() == network.output_count())
    network.output_scaling = saved.output_scaling;
}

}  // namespace fascicle::cli
