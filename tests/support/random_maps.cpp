#include "tests/support/random_maps.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <string>

namespace fascicle::test {
namespace {

class MapMaker {
 public:
  explicit MapMaker(std::uint64_t seed) : seed_(seed), random_(seed) {}

  Network make(bool delays) {
    const Extent grid{seed_ % 4 == 0 ? 1 : between(3, 7), between(4, 9)};
    const Neurons image = add_map("image", grid, between(1, 3));
    const Neurons first = convolve("first", image, "tanh");
    const Neurons pooled = pool("pooled", first, seed_ % 2 == 0 ? Pool::max : Pool::mean);
    const Neurons second = convolve("second", pooled, seed_ % 3 == 0 ? "relu" : "sigmoid");
    network_.neurons.push_back({.name = "output", .size = between(1, 5)});
    network_.links.push_back({"second", "output"});
    network_.inputs = {"image"};
    network_.outputs = {"output"};

    if (seed_ % 3 == 0) network_.links.push_back({"image", "second"});
    if (seed_ % 3 == 1) link_some(image, first);
    if (seed_ % 3 == 2) link_some(first, network_.group("output"));
    if (seed_ % 2 == 1) network_.outputs.push_back(pool("other", first, Pool::max).name);
    if (seed_ % 4 >= 2) add_decoder(image);
    if (seed_ % 8 == 3 || seed_ % 8 == 6) add_twin(first);
    if (seed_ % 5 == 0) network_.links[0].frozen = true;
    if (seed_ % 5 == 1) network_.neurons[1].frozen = true;
    if (delays) {
      const Window same_grid{.size = {std::min<std::size_t>(grid[0], 3), 3}, .padding = {grid[0] > 1 ? 1U : 0U, 1}};
      network_.links.push_back({.from = "first", .to = "first", .delay = between(1, 2), .window = same_grid});
      network_.links[between(0, 2)].delay = 1;
    }
    return network_;
  }

 private:
  std::size_t between(std::size_t low, std::size_t high) { return low + random_() % (high - low + 1); }

  Neurons& add_map(const std::string& name, Extent grid, std::size_t channels) {
    return network_.neurons.emplace_back(Neurons{.name = name, .size = grid[0] * grid[1] * channels, .grid = grid});
  }

  Window window_over(Extent grid) {
    Window window;
    for (const std::size_t axis : {0, 1}) {
      if (axis == 0 && seed_ % 4 == 0) continue;
      window.size[axis] = between(1, std::min<std::size_t>(grid[axis] + 1, 4));
      window.padding[axis] = between(window.size[axis] > grid[axis] ? 1 : 0, window.size[axis] - 1);
      window.stride[axis] = std::max<std::size_t>(between(0, 3), 1);
    }
    return window;
  }

  Neurons convolve(const std::string& name, const Neurons& source, const Activation& activation) {
    const Window window = window_over(source.grid);
    network_.links.push_back({.from = source.name, .to = name, .window = window});
    Neurons& map = add_map(name, window.places(source.grid), between(1, 5));
    map.activation = {activation};
    return map;
  }

  Neurons pool(const std::string& name, const Neurons& source, Pool kind) {
    const Window window = window_over(source.grid);
    network_.links.push_back({.from = source.name, .to = name, .window = window, .pool = kind});
    Neurons& map = add_map(name, window.places(source.grid), source.channels());
    map.bias = between(0, 2) == 0;
    if (map.bias) map.activation = {"tanh"};
    return map;
  }

  void link_some(const Neurons& from, const Neurons& to) {
    std::vector<std::array<std::uint32_t, 2>> pairs(11);
    for (auto& [source, target] : pairs) {
      source = random_() % from.size;
      target = random_() % to.size;
    }
    network_.links.push_back({.from = from.name, .to = to.name, .pairs = pairs});
  }

  void add_decoder(const Neurons& image) {
    add_map("decoded", image.grid, image.channels()).activation = {"tanh"};
    network_.links.push_back(
        {.from = "first", .to = "decoded", .window = network_.links[0].window, .shares = 0, .transposed = true});
    if (seed_ % 8 < 4) network_.links.back().shares.reset();
    network_.outputs.emplace_back("decoded");
  }

  /// The first kernels again, over the decoder's image.
  void add_twin(const Neurons& first) {
    add_map("twin", first.grid, first.channels());
    network_.links.push_back({.from = "decoded", .to = "twin", .window = network_.links[0].window, .shares = 0});
    network_.outputs.emplace_back("twin");
  }

  std::uint64_t seed_;
  std::mt19937_64 random_;
  Network network_;
};

}  // namespace

Network random_maps(std::uint64_t seed, bool delays) { return MapMaker(seed).make(delays); }

}  // namespace fascicle::test
