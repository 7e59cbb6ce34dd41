// The supported operators, by the file that has them, and the operations on tensors that several files use.
// docs/onnx.md lists the same operators.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "formats/onnx/import/evaluate.hpp"

namespace fascicle::formats::onnx {

Operators elementwise_operators();
Operators layout_operators();
Operators resize_operators();
Operators product_operators();
Operators window_operators();
Operators reduction_operators();
Operators normalisation_operators();
Operators recurrent_operators();
Operators loop_operators();
Operators machine_learning_operators();

// arithmetic.cpp. All of these broadcast their operands.

/// x * scale + offset, for constant `scale` and `offset`. This needs no layer.
[[nodiscard]] Tensor affine(Builder& builder, const Tensor& x, const Tensor& scale, const Tensor& offset);
[[nodiscard]] Tensor affine(Builder& builder, const Tensor& x, double scale, double offset);
[[nodiscard]] Tensor add(Builder& builder, const Tensor& a, const Tensor& b);
[[nodiscard]] Tensor subtract(Builder& builder, const Tensor& a, const Tensor& b);
[[nodiscard]] Tensor multiply(Builder& builder, const Tensor& a, const Tensor& b);
[[nodiscard]] Tensor divide(Builder& builder, const Tensor& a, const Tensor& b);
[[nodiscard]] Tensor activated(Builder& builder, const Tensor& x, const Activation& activation);

/// Computes an element-wise function of up to two constants.
using Fold = double (*)(double, double);
/// `formula` is in the expression language, with "#0" for the first operand and "$" before its own variables. If all
/// operands are constants, `fold` computes the same at once.
[[nodiscard]] Tensor computed(Builder& builder, const Tensors& operands, std::string formula, Fold fold = nullptr);
/// For a formula that reduces over the last `width` elements of x. Nothing if a row has several such runs, since a
/// formula reduces over its whole group.
[[nodiscard]] std::optional<Tensor> computed_over(Builder& builder, const Tensor& x, Int width, std::string formula);
/// The value that all elements of a constant have, if they have one.
[[nodiscard]] std::optional<double> uniform_value(const Tensor& tensor);

// elementwise.cpp

/// The activation that an operator of this name is, with ONNX's defaults for what is not given.
[[nodiscard]] std::optional<Activation> activation_named(std::string_view op, std::optional<double> alpha,
                                                         std::optional<double> beta);
[[nodiscard]] Tensor clipped(Builder& builder, const Tensor& x, double low, double high);

// products.cpp

/// Takes [..., sources] to [..., targets], with constant weights of [targets, sources].
[[nodiscard]] Tensor dense(Builder& builder, const Tensor& x, const Tensor& weights);

// windows.cpp. An image is [rows, columns, channels].

/// Adds a convolution of one image, with weights of [kernels, rows, columns, channels], and returns its layer.
int add_convolution(Builder& builder, std::span<const Element> image, Extent grid, Window window,
                    const Tensor& weights);
/// Adds a pooling of one image.
[[nodiscard]] Map add_pooling(Builder& builder, std::span<const Element> image, Extent grid, Window window, Pool pool);

// reductions.cpp

enum class Reduction : std::uint8_t { sum, mean, max, min, product };
/// The reduced axes stay, with size 1.
[[nodiscard]] Tensor reduced(Builder& builder, const Tensor& x, const Dims& axes, Reduction reduction);
/// The axes from `first` to the last.
[[nodiscard]] Dims axes_from(Int first, const Tensor& x);

// normalisation.cpp

[[nodiscard]] Tensor softmax(Builder& builder, const Tensor& x);  ///< over the last axis
/// Divides by the sizes, but leaves x as it is where they are 0.
[[nodiscard]] Tensor scaled_by(Builder& builder, const Tensor& x, const Tensor& sizes);

// loop.cpp

/// Takes the states and one step of each sequence, and gives the next states followed by that step's outputs.
using Step = std::function<Tensors(const Tensors& states, const Tensors& inputs)>;
/// Runs `step` along the first axis of the sequences. Gives the last states, followed by the outputs of all steps. If
/// the rows are time steps this makes delayed links, and the first axis of a state must be the batch. Otherwise it
/// unrolls the steps.
[[nodiscard]] Tensors looped(Builder& builder, Tensors states, const Tensors& sequences, bool backwards,
                             const Step& step);

}  // namespace fascicle::formats::onnx
