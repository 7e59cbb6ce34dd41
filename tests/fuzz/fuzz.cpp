// Gives libFuzzer's bytes to the reader that FASCICLE_FUZZ names, as a file in the current folder. A reader may refuse
// them with an Error; whatever else goes wrong is a fault.
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>
#include <new>

#include "devices/devices.hpp"
#include "engine/lower/episode_pass.hpp"
#include "engine/lower/pass.hpp"
#include "engine/reference/reference.hpp"
#include "engine/runtime/host_memory.hpp"
#include "engine/runtime/samples.hpp"
#include "fascicle/fascicle.hpp"
#include "formats/data/swf.hpp"
#include "tests/fuzz/options.hpp"

namespace fascicle {
namespace {

// An input has a few KB, so a reader that asks for more than this at once has trusted a count.
constexpr std::size_t largest_block = std::size_t{2} << 20;
thread_local bool reading = false;

// A few bytes can describe a network that is large and yet within the limits.
void unless_large(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::bad_alloc&) {
  }
}

void as_model(const std::string& file, std::string_view /*bytes*/) {
  unless_large([&] { std::ignore = read_model(file); });
}

void as_short_form(const std::string& /*file*/, std::string_view bytes) {
  unless_large([&] { std::ignore = plan(read_model(std::string(bytes)).network); });
}

// A valid formula is also differentiated, lowered and run by the reference.
void as_formula(const std::string& /*file*/, std::string_view bytes) {
  const Network network{
      .neurons = {{"x", 4}, {"g", 1}, {.name = "h", .size = 4, .grid = {2, 1}, .formula = std::string(bytes)}},
      .links = {{"x", "h"}},
      .inputs = {"x"},
      .outputs = {"h"}};
  unless_large([&] {
    std::ignore = engine::gradient_pass(engine::compile(network, 1), {{2}, {2}}, engine::Metric::mse, {}, 2);
    if (network.longest_delay() > 100 || bytes.find("range") != std::string_view::npos)
      return;  // the reference is slow
    const std::vector<float> rows(8, 0.5F);
    std::ignore = Reference(network).gradient(std::vector(network.parameter_count(), 0.25), rows, rows, Loss::mse);
  });
}

// A valid environment is also lowered, together with a network that fits it.
void as_world(const std::string& /*file*/, std::string_view bytes) {
  unless_large([&] {
    const engine::World world(std::string(bytes), {});
    const Network network = elman({std::size_t(world.observations()), 2, std::size_t(world.actions())});
    const auto record = static_cast<engine::EpisodeRecord>(bytes.size() % 4);
    std::ignore = engine::reset_pass(world, 0);
    std::ignore = engine::episode_pass(engine::compile(network, 1), world, record);
  });
}

void as_faults(const std::string& file, std::string_view bytes) {
  static const std::array forms{"mlp:2,3,2", "elman:2,2,1", "cnn:3x3,c2k2,p2,1",
                                "rbm:3,2",   "hopfield:5",  "kohonen:2,3"};
  Model model = read_model(forms.at(bytes.size() % forms.size()));
  read_faults(file, model);
  std::ignore = plan(model.network);
}

// The length picks the options, so that a seed stays an ordinary file.
void as_data(const std::string& file, std::string_view bytes) {
  static const std::vector<DataOptions> choices{{},
                                                {.inputs_only = true},
                                                {.classes = true},
                                                {.widths = {2, 1}},
                                                {.header = true, .targets = {"y"}, .ignore = {"1"}},
                                                {.columns = {.lags = 2, .horizon = 1}},
                                                {.columns = {{"a", "b"}, {"y"}, {"no", "yes"}}},
                                                {.columns = {.inputs = {"a"}, .encodings = {{{"1", "b"}, 0, true}}}},
                                                {.categories = {"1"}}};
  DataReader reader(file, choices[bytes.size() % choices.size()]);
  while (reader.read(3).rows() > 0) {
  }
}

void as_images(const std::string& file, std::string_view bytes) {
  const std::size_t side = bytes.size() % 2 * 3;
  DataReader reader(file, {.columns = {.patch = {side, side}}, .target_file = file});
  while (reader.read(3).rows() > 0) {
  }
}

// A compressed image, too, can be large and yet within the limits.
void as_picture(const std::string& file, std::string_view bytes) {
  bytes.starts_with('P') ? as_images(file, bytes) : unless_large([&] { as_images(file, bytes); });
}

const std::map<std::string, void (*)(const std::string& file, std::string_view bytes)> readers{
    {"ann", as_model},
    {"csv", as_data},
    {"data", as_data},
    {"faults", as_faults},
    {"fis", as_model},
    {"fld", as_data},
    {"form", as_short_form},
    {"formula", as_formula},
    {"world", as_world},
    {"idx", as_images},
    {"json", as_model},
    {"layers", as_model},
    {"net", as_model},
    {"npy", as_data},
    {"npz", as_data},
    {"onnx", as_model},
    {"options", as_options},
    {"params", [](const std::string& file, std::string_view) { std::ignore = read_train_options(file); }},
    {"pnm", as_picture},
    {"safetensors", as_model},
    {"samples", as_data},
    {"swf", [](const std::string& file, std::string_view) { std::ignore = formats::read_workload(file); }}};

}  // namespace

// Readers need no device, and the back ends are not linked.
engine::Backend& open_backend(const std::string& /*name*/) { std::abort(); }

}  // namespace fascicle

void* operator new(std::size_t bytes) {
  if (fascicle::reading && bytes > fascicle::largest_block) throw std::bad_alloc();
  return std::malloc(bytes);
}

// The sanitizer's own delete frees what malloc gave above.
extern "C" const char* __asan_default_options() { return "alloc_dealloc_mismatch=0:malloc_context_size=2"; }

// A reader may allocate what it has checked against the host's memory, so that check must refuse as early.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  fascicle::engine::set_host_memory(fascicle::largest_block);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const std::string format = std::getenv("FASCICLE_FUZZ");
  static const std::string file = "input." + format;
  std::filesystem::remove(file);  // some file systems flush a file that is written over
  std::ofstream(file, std::ios::binary).write(data, std::streamsize(size));
  fascicle::reading = true;
  try {
    fascicle::readers.at(format)(file, {data, size});
  } catch (const fascicle::Error&) {
  }
  fascicle::reading = false;
  return 0;
}
