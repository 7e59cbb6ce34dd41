// A network given by its layer sizes: "mlp:9,15,6,1", or a .layers file.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "fascicle/error.hpp"
#include "formats/io/text.hpp"
#include "formats/models/models.hpp"

namespace fascicle::formats {
namespace {

/// "20x30" as {20, 30}; nothing unless all are at least `least`.
std::vector<std::size_t> sides_in(std::string_view word, std::size_t least = 1) {
  std::vector<std::size_t> sides;
  for (const std::string_view side : split_at(word, 'x')) {
    const std::optional<std::size_t> count = to_count(side);
    if (!count || *count < least) return {};
    sides.push_back(*count);
  }
  return sides;
}

/// The words after the colon. A size left open with `_` is 0 until it is completed.
class ShortForm {
 public:
  ShortForm(const std::string& text, std::string_view example, const ModelOptions& options)
      : text_(text), example_(example), options_(options) {
    for (const std::string_view word : split_at(std::string_view(text).substr(text.find(':') + 1), ',')) {
      words_.push_back(lower_case(word));
    }
  }

  template <Network (*make)(const std::vector<std::size_t>&, const LayerOptions&)>
  [[nodiscard]] Network layered() const {
    require(words_.size() >= 2, "the sizes of at least two layers");
    std::vector<std::size_t> all = sizes(0, true);
    complete(all.front(), &all.back());
    return make(all, options_.layers);
  }

  [[nodiscard]] Network as_autoencoder() const {
    require(words_.size() >= 2, "the sizes from the inputs to the code");
    if (is_map(words_[1])) return as_conv_autoencoder();
    std::vector<std::size_t> all = sizes(0, false);
    complete(all.front());
    return autoencoder(all, options_.layers, options_.tied);
  }

  [[nodiscard]] Network as_rbm() const {
    require(words_.size() == 2, "the numbers of visible and of hidden neurons");
    const std::size_t hidden = size(1, false);
    return rbm(plain_inputs(), hidden);
  }

  [[nodiscard]] Network as_hopfield() const {
    require(words_.size() == 1, "only the number of neurons");
    return hopfield(plain_inputs());
  }

  [[nodiscard]] Network as_kohonen() const {
    const std::vector<std::size_t> map = sides_in(words_.back());
    require(words_.size() == 2 && !map.empty() && map.size() <= 2,
            "the number of inputs, then the length of a line or the rows and columns of a grid");
    return kohonen(plain_inputs(), {map.size() == 2 ? map[0] : 1, map.back()});
  }

  [[nodiscard]] Network as_cnn() const {
    const std::vector<MapLayer> layers = maps();
    std::vector<std::size_t> dense = sizes(1 + layers.size(), true);
    const std::array<std::size_t, 3> shape = image(dense.empty() ? nullptr : &dense.back());
    return cnn(shape, layers, dense, options_.layers);
  }

 private:
  static bool is_map(const std::string& word) { return word.find_first_of("cpa") == 0; }

  [[nodiscard]] Network as_conv_autoencoder() const {
    const std::vector<MapLayer> layers = maps();
    const bool winners = words_.back() == "winners";
    require(words_.size() == 1 + layers.size() + (winners ? 1 : 0),
            "only convolutions, and at the end perhaps winners");
    return conv_autoencoder(image(), layers, options_.layers, {.tied = options_.tied, .winners = winners});
  }

  /// Those that follow the image.
  [[nodiscard]] std::vector<MapLayer> maps() const {
    const std::size_t sides = sides_in(words_[0]).size();
    require(words_.size() >= 2 && (words_[0] == "_" || sides == 2 || sides == 3),
            "the image's rows, columns and channels, then the layers");
    std::vector<MapLayer> layers;
    for (std::size_t i = 1; i < words_.size() && is_map(words_[i]); ++i) layers.push_back(map(words_[i]));
    return layers;
  }

  /// It completes `outputs` too.
  [[nodiscard]] std::array<std::size_t, 3> image(std::size_t* outputs = nullptr) const {
    std::vector<std::size_t> sides = sides_in(words_[0]);
    if (sides.size() == 2) sides.push_back(1);
    std::size_t inputs = sides.empty() ? 0 : sides[0] * sides[1] * sides[2];
    complete(inputs, outputs);
    if (sides.empty()) sides = square_image(inputs);
    return {sides[0], sides[1], sides[2]};
  }

  [[noreturn]] void fail(std::string_view problem) const { throw UsageError(fmt::format("{}: {}", text_, problem)); }

  void require(bool given, std::string_view what) const {
    if (!given) fail(fmt::format("give {}, as in {}", what, example_));
  }

  [[nodiscard]] std::size_t size(std::size_t word, bool may_be_open) const {
    const std::size_t size = to_count(words_[word]).value_or(0);
    if (size > 0 || (may_be_open && words_[word] == "_")) return size;
    fail(fmt::format(
        "{} is not a layer's size, which is at least 1, or _ for a first or last layer that the data gives, "
        "as in {}",
        quote(words_[word]), example_));
  }

  [[nodiscard]] std::vector<std::size_t> sizes(std::size_t first, bool ends_in_targets) const {
    std::vector<std::size_t> all;
    for (std::size_t i = first; i < words_.size(); ++i)
      all.push_back(size(i, i == 0 || (ends_in_targets && i + 1 == words_.size())));
    return all;
  }

  void complete(std::size_t& inputs, std::size_t* outputs = nullptr) const {
    const auto open = [&] { return inputs == 0 || (outputs != nullptr && *outputs == 0); };
    if (open() && options_.complete) {
      const Widths widths = options_.complete({inputs, outputs != nullptr ? *outputs : 0});
      if (inputs == 0) inputs = widths.inputs;
      if (outputs != nullptr && *outputs == 0) *outputs = widths.outputs;
    }
    if (open()) fail("there is no data to take a size from; write a number in place of _");
  }

  /// Of a topology that has its own activations.
  [[nodiscard]] std::size_t plain_inputs() const {
    if (!options_.layers.activation.empty() || options_.layers.output_activation)
      fail("takes no other activations than its own");
    if (options_.layers.normalise) fail("takes no layer normalisation");
    std::size_t inputs = size(0, true);
    complete(inputs);
    return inputs;
  }

  [[nodiscard]] std::vector<std::size_t> square_image(std::size_t inputs) const {
    for (const std::size_t channels : {1, 3}) {
      const auto side = std::size_t(std::lround(std::sqrt(double(inputs) / double(channels))));
      if (side * side * channels == inputs) return {side, side, channels};
    }
    throw Error(
        fmt::format("{}: the data's {} inputs are no square image; write its rows, columns and channels in place of _",
                    text_, inputs));
  }

  /// c16k3s2p1, p3s2 or a2: letters in this order, each with a number or with rows x columns.
  [[nodiscard]] MapLayer map(const std::string& word) const {
    std::string_view left = word;
    const auto refuse = [&] {
      fail(fmt::format(
          "{} is no layer: a convolution has channels and a size, as in c16k5, and max or mean pooling a size, "
          "as in p2 and a2; a stride and a padding may follow, as in c16k3s2p1",
          quote(word)));
    };
    const auto take = [&](char letter, std::size_t least = 1) -> std::optional<Extent> {
      if (!left.starts_with(letter)) return std::nullopt;
      const std::size_t end = std::min(left.find_first_not_of("0123456789x", 1), left.size());
      const std::vector<std::size_t> sides = sides_in(left.substr(1, end - 1), least);
      if (sides.empty() || sides.size() > (letter == 'c' ? 1 : 2)) refuse();
      left.remove_prefix(end);
      return Extent{sides.front(), sides.back()};
    };
    MapLayer layer{.pool = word[0] == 'c' ? Pool::none : word[0] == 'p' ? Pool::max : Pool::mean};
    if (const auto channels = take('c')) layer.channels = channels->front();
    const std::optional<Extent> size = take(layer.pool == Pool::none ? 'k' : word[0]);
    if (!size) refuse();
    layer.window.size = size.value();
    layer.window.stride = take('s').value_or(layer.pool == Pool::none ? Extent{1, 1} : layer.window.size);
    layer.window.padding = take('p', 0).value_or(Extent{});
    if (!left.empty()) refuse();
    return layer;
  }

  const std::string& text_;
  std::string_view example_;
  const ModelOptions& options_;
  std::vector<std::string> words_;
};

struct Topology {
  std::string_view example;
  Network (ShortForm::*make)() const;

  [[nodiscard]] std::string_view name() const { return example.substr(0, example.find(':')); }
};

constexpr std::array<Topology, 12> topologies{
    {{"mlp:2,4,1", &ShortForm::layered<mlp>},
     {"shortcut:8,16,8,2", &ShortForm::layered<shortcut>},
     {"rbf:2,20,1", &ShortForm::layered<rbf>},
     {"elman:8,32,4", &ShortForm::layered<elman>},
     {"gru:8,32,4", &ShortForm::layered<gru>},
     {"lstm:8,32,4", &ShortForm::layered<lstm>},
     {"ctrnn:8,32,4", &ShortForm::layered<ctrnn>},
     {"cnn:28x28x1,c16k5,p2,128,10", &ShortForm::as_cnn},
     {"autoencoder:784,64 or autoencoder:28x28x1,c16k5,winners", &ShortForm::as_autoencoder},
     {"rbm:784,256", &ShortForm::as_rbm},
     {"hopfield:100", &ShortForm::as_hopfield},
     {"kohonen:3,20x20", &ShortForm::as_kohonen}}};

}  // namespace

std::string short_form_names() {
  return fmt::to_string(fmt::join(topologies | std::views::transform(&Topology::name), ", "));
}

std::optional<Network> read_short_form(const std::string& text, const ModelOptions& options) {
  const std::size_t colon = text.find(':');
  const auto* const topology = std::ranges::find(topologies, lower_case(text.substr(0, colon)), &Topology::name);
  const bool known = colon != std::string::npos && topology != topologies.end();
  if (options.tied && (!known || topology->make != &ShortForm::as_autoencoder)) {
    throw UsageError(
        fmt::format("{}: only the short form of an autoencoder can be tied, as in autoencoder:784,64", text));
  }
  if (!known) return std::nullopt;
  return (ShortForm(text, topology->example, options).*topology->make)();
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
