#include "fascicle/batch.hpp"
#include "fascicle/error.hpp"
#include "fascicle/files.hpp"

namespace fascicle {

void Batch::save(const std::filesystem::path& file) const {
  if (options().part.whole > instances())
    throw Error("a part of a job cannot be saved alone; join the parts' parameters in a Model");
  Model model{network(), parameters(), instances(), best()};
  if (model.parameters.size() == network().parameter_count()) {  // one set, though many instances may share it
    model.network = network().of_instance(best());
    model.instances = 1;
    model.best = 0;
  }
  write_model(file, model);
}

}  // namespace fascicle
