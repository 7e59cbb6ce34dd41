// Turns operations on tensors into layers.
//
// A network takes one row at a time, but a graph's tensors hold all samples and time steps. So each element carries its
// row, and an operation becomes a layer only if it does the same to every row.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "fascicle/error.hpp"
#include "formats/onnx/import/layer.hpp"

namespace fascicle::formats::onnx {

/// The graph does not treat the rows apart and alike. Another choice of the input's batch and time axes may do.
class MixesRows : public Error {
 public:
  using Error::Error;
};

/// The message of a recurrent node under a wrong choice of axes. Any other says more.
constexpr const char* not_along_time = "its sequence is not the time steps of the input";

/// A row's number is sample x steps + step.
struct Rows {
  Int samples = 1;
  Int steps = 1;
  bool in_time = false;  ///< the rows of a sample are its time steps, and recurrent nodes become delayed links
};

/// A tensor cut into items of equal width, each of which an operation takes as a whole: single elements for an
/// activation, the rows of a matrix for a product, images for a convolution. Items that differ only in their row are
/// held once.
struct Items {
  struct Place {
    int row;
    std::uint32_t item;
  };

  [[nodiscard]] Int count() const { return std::ssize(elements) / width; }
  [[nodiscard]] std::span<const Element> operator[](Int item) const {
    return std::span(elements).subspan(item * width, width);
  }
  /// Element k of each item.
  [[nodiscard]] List<Element> column(Int k) const;

  /// The tensor in which each item is replaced by its results. Result k of an item is `result(item, k)`.
  [[nodiscard]] Tensor results(Dims dims, const std::function<Element(Int item, Int k)>& result) const;
  /// The same if a layer holds the results, item after item.
  [[nodiscard]] Tensor results(Dims dims, int layer) const;

  Int width;
  List<Element> elements{};  ///< without their rows
  List<Place> places{};      ///< one for each item of the tensor
};

[[nodiscard]] inline Element neuron(int layer, Int index) { return {layer, std::uint32_t(index), nowhere, 1, 0}; }

/// A layer on a grid, and the scale and offset that are still to be applied to each of its channels.
struct Map {
  int layer;
  List<Element> channels;
};

class Builder {
 public:
  explicit Builder(Rows rows) : rows_(rows) {}

  [[nodiscard]] const Rows& rows() const { return rows_; }
  [[nodiscard]] Layer& operator[](int layer) { return layers_[layer]; }
  int add(Layer layer);

  /// `batch` and `time` are the axes along which the rows lie, or nowhere.
  [[nodiscard]] Tensor input(const Dims& dims, Int batch, Int time, bool integer);
  /// Throws MixesRows if an item has elements of several rows, or the rows have different items.
  [[nodiscard]] Items items(const Tensor& tensor, Int width);
  /// The same for the operands of an element-wise operation, which have one shape. An item has an element of each. The
  /// items are in the order of an operand's neurons, if some operand is all of a layer; its grid is then returned.
  [[nodiscard]] std::pair<Items, std::optional<Extent>> operands(std::vector<Tensor> tensors);

  /// The layer whose neurons these are, all of them and in order, whatever their scales and offsets; or nowhere.
  [[nodiscard]] int whole_layer(std::span<const Element> elements) const;
  /// Adds a layer in which each neuron gathers `width` of the elements over frozen links.
  int gathered(std::span<const Element> elements, Int width = 1, Gather gather = Gather::sum);
  /// A layer that holds the elements on the grid, with their channels last. It is their own layer if the caller can
  /// apply each channel's scale and offset itself, and a copy otherwise.
  [[nodiscard]] Map map(std::span<const Element> elements, Extent grid, bool (*can_apply)(const Element&));

  [[nodiscard]] Network finish(const Tensor& output) &&;

  bool in_loop = false;  ///< the step of a loop over time is being built

 private:
  void rescale_input(Element& element);
  [[nodiscard]] List<Element> output_row(const Tensor& output);

  Rows rows_;
  Layers layers_;
};

}  // namespace fascicle::formats::onnx
