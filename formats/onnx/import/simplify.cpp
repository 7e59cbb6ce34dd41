// Folds biases, batch normalisation, activations, sums and permutations into the layers before them, and joins chains
// of formulas into one.
#include "formats/onnx/import/layer.hpp"

namespace fascicle::formats::onnx {
namespace {

constexpr std::size_t longest_joined_formula = 2000;

/// For each neuron of a source, the one neuron of the target that it feeds, and with what weight.
struct Matching {
  List<std::uint32_t> targets;
  List<float> weights;
  bool in_order = true;
  bool unweighted = true;
};

std::optional<Matching> matching_of(const Entry& entry, std::size_t sources, std::size_t targets) {
  if (!entry.frozen || entry.pairs.size() != sources || sources != targets) return std::nullopt;
  Matching matching{List<std::uint32_t>(sources), List<float>(sources)};
  List<char> read(sources);
  List<char> fed(sources);
  for (std::size_t k = 0; k < sources; ++k) {
    const auto [source, target] = entry.pairs[k];
    if (std::exchange(read[source], 1) == 1 || std::exchange(fed[target], 1) == 1) return std::nullopt;
    matching.targets[source] = target;
    matching.weights[source] = entry.weights[k];
    matching.in_order &= source == target;
    matching.unweighted &= entry.weights[k] == 1;
  }
  return matching;
}

template <typename Value>
bool repeats(const List<Value>& values, std::size_t period) {
  return std::equal(values.begin() + Int(period), values.end(), values.begin());
}

bool can_absorb(const Layer& layer, const Layer& source, const Matching& matching) {
  if (source.kind != Layer::Kind::ordinary || !source.formula.empty() || layer.gather != Gather::sum) return false;
  const bool pools = std::ranges::any_of(source.entries, [](const Entry& entry) { return entry.pool != Pool::none; });
  const bool only_copies = layer.entries.size() == 1 && matching.unweighted;
  if ((pools || source.gather != Gather::sum) && !only_copies) return false;
  if (!source.is_linear() && !(only_copies && layer.is_linear() && !layer.has_biases())) return false;
  return !source.is_windowed() || (matching.in_order && layer.grid.value_or(*source.grid) == source.grid &&
                                   repeats(matching.weights, source.channels()));
}

/// Makes an entry lead to the targets of the matching, with its weights multiplied by theirs.
void redirect(Entry& entry, const Matching& matching, std::size_t channels) {
  if (!entry.pairs.empty()) {
    for (std::size_t k = 0; k < entry.pairs.size(); ++k) {
      entry.weights[k] *= matching.weights[entry.pairs[k][1]];
      entry.pairs[k][1] = matching.targets[entry.pairs[k][1]];
    }
  } else if (!matching.in_order || !matching.unweighted) {
    const std::size_t rows = entry.window ? channels : matching.targets.size();
    const std::size_t width = entry.weights.size() / rows;
    List<float> weights(entry.weights.size());
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t k = 0; k < width; ++k) {
        weights[matching.targets[row] * width + k] = entry.weights[row * width + k] * matching.weights[row];
      }
    }
    entry.weights = std::move(weights);
  }
}

/// Replaces entry `e` of the layer by the links into its source, if it can.
bool absorb(Layer& layer, std::size_t e, Layer& source) {
  const std::optional<Matching> matching = matching_of(layer.entries[e], source.size(), layer.size());
  if (!matching || !can_absorb(layer, source, *matching)) return false;
  List<double> biases = layer.biases;
  for (std::size_t i = 0; i < source.size(); ++i) {
    biases[matching->targets[i]] += matching->weights[i] * source.biases[i];
  }
  // A group that a window feeds has one bias for each channel.
  const Layer& windowed = source.is_windowed() ? source : layer;
  if (windowed.is_windowed() && !repeats(biases, windowed.channels())) return false;

  layer.grid = windowed.grid;
  layer.biases = std::move(biases);
  layer.gather = source.gather;
  if (!source.is_linear()) layer.activation = source.activation;
  layer.entries.erase(layer.entries.begin() + Int(e));
  for (Entry& entry : source.entries) redirect(entry, *matching, source.channels());
  layer.entries.insert(layer.entries.begin() + Int(e), std::move_iterator(source.entries.begin()),
                       std::move_iterator(source.entries.end()));
  source = Layer(0);
  return true;
}

bool has_potential(const Layer& layer) { return !layer.entries.empty() || layer.has_biases(); }

/// Makes the layer's formula compute a layer that it reads, if it can. That layer's links become the layer's own.
bool inline_read(Layer& layer, int number, Layer& source, List<int>& uses) {
  if (source.kind != Layer::Kind::ordinary || source.size() != layer.size() || source.activation != Activation() ||
      (source.formula.empty() && source.entries.empty()) || (has_potential(source) && has_potential(layer)) ||
      (source.is_windowed() && layer.grid.value_or(*source.grid) != source.grid) ||
      source.formula.size() + layer.formula.size() > longest_joined_formula) {
    return false;
  }
  const std::string local = source.formula.empty() ? "potential" : "v" + std::to_string(number);
  replace_all(layer.formula, reference_to(number), local);
  if (!source.formula.empty()) {
    const std::size_t last_line = source.formula.rfind('\n') + 1;
    layer.formula.insert(0, source.formula.insert(last_line, local + " = ") + "\n");
  }
  layer.reads.erase(number);
  for (const int read : source.reads) {
    if (!layer.reads.insert(read).second) --uses[read];
  }
  if (has_potential(source)) {
    if (source.is_windowed()) layer.grid = source.grid;
    layer.entries = std::move(source.entries);
    layer.biases = std::move(source.biases);
    layer.gather = source.gather;
  }
  source = Layer(0);
  return true;
}

}  // namespace

void replace_all(std::string& text, std::string_view old, std::string_view with) {
  for (std::size_t at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size())) {
    text.replace(at, old.size(), with);
  }
}

List<int> count_uses(const Layers& layers, int output) {
  List<int> uses(layers.size());
  List<int> waiting;
  const auto use = [&](int layer) {
    if (uses[layer]++ == 0) waiting.push_back(layer);
  };
  for (use(output); !waiting.empty();) {
    const Layer& layer = layers[waiting.back()];
    waiting.pop_back();
    for (const Entry& entry : layer.entries) use(entry.from);
    for (const int read : layer.reads) use(read);
    if (layer.kind == Layer::Kind::delayed) use(layer.source);
  }
  return uses;
}

void simplify(Layers& layers, int output) {
  List<int> uses = count_uses(layers, output);
  for (std::size_t number = 0; number < layers.size(); ++number) {
    Layer& layer = layers[number];
    for (std::size_t e = layer.entries.size(); uses[number] > 0 && e-- > 0;) {
      const int from = layer.entries[e].from;
      if (uses[from] == 1 && absorb(layer, e, layers[from])) uses[from] = 0;
    }
  }
  // From the last layer back, so that a layer that several formulas read has one use once those are joined.
  for (int number = int(layers.size()); number-- > 0;) {
    Layer& layer = layers[number];
    for (int read = number; uses[number] > 0 && layer.reads.lower_bound(read) != layer.reads.begin();) {
      read = *std::prev(layer.reads.lower_bound(read));
      if (uses[read] == 1 && inline_read(layer, read, layers[read], uses)) uses[read] = 0;
    }
  }
}

}  // namespace fascicle::formats::onnx
