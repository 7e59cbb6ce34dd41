// Batch::save is defined here because it needs formats/, which engine/ must not depend on.
#include <algorithm>

#include "engine/batch/batch_impl.hpp"
#include "fascicle/batch.hpp"
#include "fascicle/error.hpp"
#include "fascicle/files.hpp"

namespace fascicle {

void Batch::save(const std::filesystem::path& file) const {
  if (options().part.whole > instances())
    throw Error("a part of a job cannot be saved alone; join the parts' parameters in a Model");
  Model model{network(), parameters(), instances(), best()};
  if (const auto& found = impl_->search_best; found && found->weights_version == impl_->weights_version) {
    const auto [instance, row] = found->read();
    model.best = instance;
    std::ranges::copy(row, &model.parameters[instance * row.size()]);
  }
  if (model.parameters.size() == network().parameter_count()) {  // one set, though many instances may share it
    model.network = network().of_instance(model.best);
    model.instances = 1;
    model.best = 0;
  }
  write_model(file, model);
}

}  // namespace fascicle
