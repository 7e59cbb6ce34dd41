#include "cli/mpi/sharded_model.hpp"

#include <algorithm>
#include <utility>

#include "cli/mpi/ranks.hpp"
#include "cli/output.hpp"

namespace fascicle::cli {
namespace {

// These two give rank 0's problem, if it has one.
std::string try_saving_best(const std::filesystem::path& path, const Model& model) {
  const Model best = best_of_ranks(model);
  return problem_of([&] {
    if (ranks().leads()) save(path, best);
    warn(formats::holds_only_best(path.string(), model.instances));
  });
}

std::string try_saving_shares(const std::filesystem::path& path, const Model& model, std::size_t held) {
  std::size_t written = 0;
  std::string problem = problem_of([&] {
    if (!ranks().leads()) return;
    OutputFile file(path);
    formats::write_shards(file, model, held, [&](std::span<const float> array, const formats::WritePiece& write) {
      ranks().relay(array, write);
      ++written;
    });
    file.commit();
  });
  // The others send all their arrays. After a failure rank 0 drops the rest, and so stays in step with them.
  const std::vector<std::span<const float>> arrays = formats::cut_arrays(model);
  for (const auto array : std::span(arrays).subspan(written)) ranks().relay(array, [](std::span<const float>) {});
  return problem;
}

}  // namespace

Batch load_own_shard(Model model, BatchOptions options) {
  const Shard shard = ranks().shard_of(model.instances);
  if (shard.count == model.instances) return load(std::move(model), options);
  options.instances = shard.count;
  options.part = {shard.first, model.instances, [](std::span<const float> own) { return ranks().join(own); }};
  if (!model.parameters.empty()) options.parameters = model.parameters;
  Batch batch(std::move(model.network), options);
  batch.set_best(model.best);
  return batch;
}

Model best_of_ranks(const Model& model) {
  const Shard shard = ranks().shard_of(model.instances);
  const std::size_t width = model.parameters.size() / shard.count;
  std::span<const float> row;
  if (model.best >= shard.first && model.best < shard.first + shard.count)
    row = std::span(model.parameters).subspan((model.best - shard.first) * width, width);
  Model best{.network = model.network.of_instance(model.best),
             .options = model.options,
             .train_file = model.train_file,
             .test_file = model.test_file};
  ranks().relay(row,
                [&](std::span<const float> piece) { std::ranges::copy(piece, std::back_inserter(best.parameters)); });
  return best;
}

void save_from_ranks(const std::filesystem::path& path, const Model& model) {
  const std::size_t held = ranks().shard_of(model.instances).count;
  if (held == model.instances) return save(path, model);
  const std::string problem =
      ranks().from_leader(is_safetensors(path) ? try_saving_shares(path, model, held) : try_saving_best(path, model));
  if (!problem.empty()) throw Error(problem);
}

}  // namespace fascicle::cli
