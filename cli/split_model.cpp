#include "cli/split_model.hpp"

#include <algorithm>
#include <utility>

#include "cli/output.hpp"
#include "cli/ranks.hpp"

namespace fascicle::cli {

Batch load_own_share(Model model, BatchOptions options) {
  const Share share = ranks().share_of(model.instances);
  if (share.count == model.instances) return load(std::move(model), options);
  options.instances = share.count;
  options.part = {share.first, model.instances, [](std::span<const float> own) { return ranks().join(own); }};
  if (!model.parameters.empty()) options.parameters = model.parameters;
  Batch batch(std::move(model.network), options);
  batch.set_best(model.best);
  return batch;
}

Model best_of_ranks(const Model& model) {
  const Share share = ranks().share_of(model.instances);
  const std::size_t width = model.parameters.size() / share.count;
  std::span<const float> row;
  if (model.best >= share.first && model.best < share.first + share.count)
    row = std::span(model.parameters).subspan((model.best - share.first) * width, width);
  Model best{.network = model.network.of_instance(model.best),
             .options = model.options,
             .train_file = model.train_file,
             .test_file = model.test_file};
  ranks().relay(row,
                [&](std::span<const float> piece) { std::ranges::copy(piece, std::back_inserter(best.parameters)); });
  return best;
}

void save_from_ranks(const std::filesystem::path& path, const Model& model) {
  const std::size_t held = ranks().share_of(model.instances).count;
  if (held == model.instances) return save(path, model);
  if (!is_safetensors(path)) {
    const Model best = best_of_ranks(model);
    if (ranks().leads()) save(path, best);
    return warn(formats::holds_only_best(path.string(), model.instances));
  }
  if (!ranks().leads()) {
    for (const std::span<const float> array : formats::cut_arrays(model)) ranks().relay(array, {});
    return;
  }
  OutputFile file(path);
  formats::write_shares(file, model, held, [&](std::span<const float> array) {
    ranks().relay(array, [&](std::span<const float> piece) {
      file.write({reinterpret_cast<const char*>(piece.data()), piece.size_bytes()});
    });
  });
  file.commit();
}

}  // namespace fascicle::cli
