// A search's state as a file. Its centre is the model there, so that the file also runs.
#include "engine/runtime/fail.hpp"
#include "fascicle/files.hpp"
#include "fascicle/search.hpp"
#include "formats/io/text.hpp"

namespace fascicle {

void Search::save(const std::filesystem::path& file) const {
  if (formats::extension_of(file) != ".safetensors")
    engine::refuse("{}: a search must be saved as a .safetensors file", file.string());
  write_model(file, {.network = centre_network(), .parameters = centre(), .training = state()});
}

void Search::restore(const std::filesystem::path& file) {
  const Model model = read_model(file.string());
  if (!model.training) engine::fail("{}: is a model but not a saved search", file.string());
  restore(*model.training);
}

}  // namespace fascicle
