// A network given by its layer sizes: "mlp:9,15,6,1", or a .layers file.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "fascicle/error.hpp"
#include "formats/models.hpp"
#include "formats/text.hpp"

namespace fascicle::formats {
namespace {

struct Topology {
  std::string_view name;
  Network (*make)(const std::vector<std::size_t>&, const LayerOptions&);
};

constexpr std::array<Topology, 4> topologies{{{"mlp", mlp}, {"shortcut", shortcut}, {"rbf", rbf}, {"elman", elman}}};

// A size left open with `_` is 0.
std::vector<std::size_t> read_sizes(const std::string& text) {
  const std::vector<std::string_view> words = split_at(std::string_view(text).substr(text.find(':') + 1), ',');
  std::vector<std::size_t> sizes;
  for (const std::string_view word : words) {
    const bool open = word == "_" && (sizes.empty() || sizes.size() + 1 == words.size());
    sizes.push_back(to_count(word).value_or(0));
    if (sizes.back() == 0 && !open) {
      throw Error(fmt::format("{}: {} is not a layer's size, which is at least 1, or _ for the first or last layer",
                              text, quote(word)));
    }
  }
  if (sizes.size() < 2) throw Error(fmt::format("{}: give the sizes of at least two layers, as in mlp:2,4,1", text));
  return sizes;
}

}  // namespace

std::string short_form_names() {
  return fmt::to_string(fmt::join(topologies | std::views::transform(&Topology::name), ", "));
}

std::optional<Network> read_short_form(const std::string& text, const ModelOptions& options) {
  const std::size_t colon = text.find(':');
  const auto* const topology = std::ranges::find(topologies, lower_case(text.substr(0, colon)), &Topology::name);
  if (colon == std::string::npos || topology == topologies.end()) return std::nullopt;
  std::vector<std::size_t> sizes = read_sizes(text);
  if ((sizes.front() == 0 || sizes.back() == 0) && options.complete) {
    const Widths widths = options.complete({sizes.front(), sizes.back()});
    if (sizes.front() == 0) sizes.front() = widths.inputs;
    if (sizes.back() == 0) sizes.back() = widths.outputs;
  }
  if (sizes.front() == 0 || sizes.back() == 0) {
    throw Error(fmt::format("{}: there is no data to take a size from; write a number in place of _", text));
  }
  return topology->make(sizes, options.layers);
}

Network read_layers(InputFile& file, const LayerOptions& options) {
  std::vector<std::size_t> sizes;
  for (Words words(file); words.next();) {
    sizes.push_back(file.count(words.line(), words.word(), "a layer's size"));
    if (sizes.back() == 0) file.fail(words.line(), "a layer's size is 0, but must be at least 1");
  }
  if (sizes.size() < 2) file.fail("needs the sizes of at least two layers, as in \"4 3 2\"");
  return mlp(sizes, options);
}

}  // namespace fascicle::formats
