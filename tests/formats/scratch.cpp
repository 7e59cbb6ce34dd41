#include "tests/formats/scratch.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace fascicle::test {

namespace fs = std::filesystem;

InScratchFolder::InScratchFolder() : before_(fs::current_path()) {
  std::ignore = test_data();
  std::string name = fs::temp_directory_path() / "fascicle-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  folder_ = name;
  fs::current_path(folder_);
}

InScratchFolder::~InScratchFolder() {
  std::error_code ignored;
  fs::current_path(before_, ignored);
  fs::remove_all(folder_, ignored);
}

std::string write_file(const std::string& name, std::string_view bytes) {
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

std::string read_file(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

std::vector<std::string> files_here() {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(".")) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

Data all_numbers(const fs::path& path) { return DataReader(path, {.inputs_only = true}).read(); }

std::vector<float> run_on_cpu(Model model, View inputs) {
  return load(std::move(model), {.device = "cpu"}).run(inputs);
}

std::string replaced(std::string text, std::string_view old_part, std::string_view new_part) {
  return text.replace(text.find(old_part), old_part.size(), new_part);
}

fs::path test_data() {
  static const char* const folder = std::getenv("FASCICLE_TEST_DATA");
  static const fs::path path = folder == nullptr || *folder == '\0' ? fs::path() : fs::absolute(folder);
  return path;
}

}  // namespace fascicle::test
