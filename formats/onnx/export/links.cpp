// Writes the links into a group, and its bias.
#include <algorithm>
#include <cmath>

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/onnx/export/group_values.hpp"

namespace fascicle::formats::onnx {
namespace {

// Listed links become a matrix product if they fill this much of the matrix.
constexpr double least_density_of_a_matrix = 0.125;

Dims dims_of(Extent extent) { return {Int(extent[0]), Int(extent[1])}; }

Tensor tensor_of(const std::vector<float>& values, Dims dims) {
  return {std::move(dims), List<double>(values.begin(), values.end())};
}

class PotentialWriter {
 public:
  PotentialWriter(GroupValues& values, int group, const Dims& neurons)
      : values_(values),
        writer_(values.writer),
        number_(group),
        group_(values.network.neurons[group]),
        neurons_(neurons),
        count_(std::ssize(neurons)) {
    for (std::size_t e = 0; e < values.resolved.entries.size(); ++e) {
      if (values.resolved.entries[e].to != group) continue;
      const Links& links = values.network.links[e];
      Incoming entry{links, values.network.links[values.resolved.entries[e].owner].weights,
                     values.resolved.entries[e].from, int(links.delay)};
      if (links.pairs) list_pairs(entry);
      if (!links.pairs || entry.widest > 0) entries_.push_back(std::move(entry));
    }
  }

  Potential potential() {
    const bool sums = group_.gather == Gather::sum && group_.combine == Combine::product;
    const bool is_image = !entries_.empty() && std::ranges::all_of(entries_, [](const Incoming& entry) {
      return entry.links.window.has_value();
    });
    Wire total = entries_.empty() || sums ? 0 : gathered();
    for (const Incoming& entry : entries_) {
      if (entry.links.window) {
        total = total + (is_image ? windowed(entry) : values_.flattened(number_, windowed(entry)));
      } else if (entry.links.pool != Pool::none) {
        total = total + pooled(entry);
      } else if (sums) {
        total = total + summed(entry);
      }
    }
    if (group_.bias && is_image) {
      total = total + writer_.vector(group_.biases, {std::ssize(group_.biases), 1, 1});
    } else if (group_.bias) {
      std::vector<float> biases;
      for (const Int neuron : neurons_) biases.push_back(group_.biases[neuron % std::ssize(group_.biases)]);
      total = total + writer_.vector(biases);
    }
    return {entries_.empty() ? values_.expanded(total, count_) : total, is_image};
  }

 private:
  struct Term {
    std::uint32_t source;
    float weight;
  };

  struct Incoming {
    const Links& links;
    const std::vector<float>& weights;
    int from;
    int delay;
    std::vector<std::vector<Term>> terms{};  // of listed links, for each of our neurons
    Int widest = 0;
    Int listed = 0;
  };

  void list_pairs(Incoming& entry) const {
    entry.terms.resize(count_);
    for (std::size_t k = 0; const auto [source, target] : *entry.links.pairs) {
      const float weight = entry.weights[k++];
      const auto found = std::ranges::lower_bound(neurons_, target);
      if (found == neurons_.end() || *found != target) continue;
      std::vector<Term>& terms = entry.terms[found - neurons_.begin()];
      terms.push_back({source, weight});
      entry.widest = std::max(entry.widest, std::ssize(terms));
      ++entry.listed;
    }
  }

  [[nodiscard]] Int sources_of(const Incoming& entry) const { return Int(values_.network.neurons[entry.from].size); }

  /// The weights of a dense entry, as [our neurons, sources].
  [[nodiscard]] Tensor matrix_of(const Incoming& entry) const {
    const auto targets = Int(group_.size);
    const Tensor all = entry.links.transposed
                           ? transposed(tensor_of(entry.weights, {sources_of(entry), targets}), {1, 0})
                           : tensor_of(entry.weights, {targets, sources_of(entry)});
    return selected(all, 0, {neurons_.begin(), neurons_.end()});
  }

  [[nodiscard]] Wire term_of(const Wire& signal, const Wire& weight) const {
    if (group_.gather != Gather::distance) {
      return group_.combine == Combine::min ? if_less(signal, weight, signal, weight) : signal * weight;
    }
    const Wire difference = signal - weight;
    return difference * difference;
  }

  /// [rows, our neurons, terms]. A neuron that has fewer terms than the widest gets its `fills` for the rest.
  [[nodiscard]] Wire terms_of(const Incoming& entry, const std::vector<float>& fills) {
    if (!entry.links.pairs) {
      const Wire signals = writer_.reshape(values_.flat(entry.from, entry.delay), {0, 1, sources_of(entry)});
      return term_of(signals, writer_.constant(matrix_of(entry)));
    }
    const Dims dims{count_, entry.widest};
    const Term padding{std::ranges::max_element(entry.terms, {}, &std::vector<Term>::size)->front().source, 0};
    List<double> sources;
    std::vector<float> weights;
    std::vector<float> present;
    for (const std::vector<Term>& terms : entry.terms) {
      for (Int k = 0; k < entry.widest; ++k) {
        present.push_back(k < std::ssize(terms) ? 1 : 0);
        sources.push_back((k < std::ssize(terms) ? terms[k] : padding).source);
        weights.push_back((k < std::ssize(terms) ? terms[k] : padding).weight);
      }
    }
    const Wire signals = values_.some(entry.from, entry.delay, {dims, std::move(sources), true});
    const Wire terms = term_of(signals, writer_.vector(weights, dims));
    if (entry.listed == count_of(dims)) return terms;
    return apply("Where", {writer_.mask(present, dims), terms, writer_.vector(fills, {count_, 1})});
  }

  [[nodiscard]] Wire summed(const Incoming& entry) {
    if (!entry.links.pairs) {
      return apply("MatMul",
                   {values_.flat(entry.from, entry.delay), writer_.constant(transposed(matrix_of(entry), {1, 0}))});
    }
    std::map<std::uint32_t, Int> rows;  // of the matrix, by source
    for (const std::vector<Term>& terms : entry.terms) {
      for (const Term& term : terms) rows[term.source];
    }
    if (entry.widest == 1 || double(entry.listed) < least_density_of_a_matrix * double(count_) * double(rows.size())) {
      return writer_.reduce("ReduceSum", terms_of(entry, std::vector<float>(count_)), 2, false);
    }
    Dims sources;
    for (auto& [source, row] : rows) {
      row = std::ssize(sources);
      sources.push_back(source);
    }
    List<double> matrix(sources.size() * count_);
    for (Int k = 0; k < count_; ++k) {
      for (const Term& term : entry.terms[k]) matrix[rows[term.source] * count_ + k] += term.weight;
    }
    return apply("MatMul", {values_.some(entry.from, entry.delay, integer_tensor(sources)),
                            writer_.constant({{std::ssize(sources), count_}, std::move(matrix)})});
  }

  [[nodiscard]] Wire gathered() {
    const Gather gather = group_.gather;
    const float neutral = gather == Gather::product ? 1
                          : gather == Gather::min   ? INFINITY
                          : gather == Gather::max   ? -INFINITY
                                                    : 0;
    std::vector<float> fills(count_);  // a neuron with no link at all gathers 0
    for (const Incoming& entry : entries_) {
      for (Int k = 0; k < count_; ++k) {
        if (!entry.links.pairs || !entry.terms[k].empty()) fills[k] = neutral;
      }
    }
    Wires parts;
    for (const Incoming& entry : entries_) parts.push_back(terms_of(entry, fills));
    const Wire terms = writer_.concat(parts, 2);
    switch (gather) {
      case Gather::sum: break;
      case Gather::product: return writer_.reduce("ReduceProd", terms, 2, false);
      case Gather::min: return writer_.reduce("ReduceMin", terms, 2, false);
      case Gather::max: return writer_.reduce("ReduceMax", terms, 2, false);
      case Gather::distance: return apply("Sqrt", {writer_.reduce("ReduceSum", terms, 2, false)});
      case Gather::probor: return 1 - writer_.reduce("ReduceProd", 1 - terms, 2, false);
    }
    return writer_.reduce("ReduceSum", terms, 2, false);
  }

  [[nodiscard]] Wire windowed(const Incoming& entry) {
    const auto& [size, stride, padding] = *entry.links.window;
    const Neurons& from = values_.network.neurons[entry.from];
    const Wire image = values_.image(entry.from, entry.delay);
    Attributes attributes{{"kernel_shape", dims_of(size)},
                          {"strides", dims_of(stride)},
                          {"pads", Dims{Int(padding[0]), Int(padding[1]), Int(padding[0]), Int(padding[1])}}};
    if (entry.links.pool == Pool::max) return writer_.node("MaxPool", {image}, attributes);
    if (entry.links.pool == Pool::mean) {
      attributes["count_include_pad"] = 1;
      return writer_.node("AveragePool", {image}, attributes);
    }
    const bool transposes = entry.links.transposed;
    const Dims dims{Int((transposes ? from : group_).channels()), Int(size[0]), Int(size[1]),
                    Int((transposes ? group_ : from).channels())};
    const Wire kernels = writer_.constant(moved_axis(tensor_of(entry.weights, dims), 3, 1));
    if (!transposes) return writer_.node("Conv", {image, kernels}, attributes);
    const auto unreached = [&](int axis) {
      return (group_.grid[axis] + 2 * padding[axis] - size[axis]) % stride[axis];
    };
    attributes["output_padding"] = dims_of({unreached(0), unreached(1)});
    return writer_.node("ConvTranspose", {image, kernels}, attributes);
  }

  [[nodiscard]] Wire pooled(const Incoming& entry) {
    const Wire sources = values_.flat(entry.from, entry.delay);
    if (entry.links.pool == Pool::winner) {
      constexpr Int float_type = 1;
      const Wire place = writer_.node("Cast", {writer_.node("ArgMin", {sources}, {{"axis", 1}})}, {{"to", float_type}});
      return writer_.concat({place, writer_.reduce("ReduceMin", sources, 1, true)});
    }
    if (entry.links.pool != Pool::centroid) {
      engine::fail("ONNX has no operator for the defuzzifier of {}; only a centroid can be written",
                   quote(group_.name));
    }
    // The moment is taken about the middle, as the engine does, for the same small rounding error.
    const float middle = float(sources_of(entry) - 1) / 2;
    std::vector<float> places(sources_of(entry));
    for (std::size_t i = 0; i < places.size(); ++i) places[i] = float(i) - middle;
    const Wire moment = writer_.reduce("ReduceSum", sources * writer_.vector(places), 1, true);
    return middle + moment / writer_.reduce("ReduceSum", sources, 1, true);
  }

  GroupValues& values_;
  Writer& writer_;
  int number_;
  const Neurons& group_;
  const Dims& neurons_;
  Int count_;
  std::vector<Incoming> entries_;
};

}  // namespace

Potential potential_of(GroupValues& values, int group, const Dims& neurons) {
  return PotentialWriter(values, group, neurons).potential();
}

}  // namespace fascicle::formats::onnx
