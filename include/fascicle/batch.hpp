#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fascicle/array.hpp"
#include "fascicle/environment.hpp"
#include "fascicle/network.hpp"

namespace fascicle {

struct Device {
  std::string name;         ///< what `device` takes: "cpu", "cuda:0", "opencl:1", "reference"
  std::string description;  ///< the hardware, in its maker's words
  std::size_t memory = 0;   ///< in bytes
  bool gpu = false;
};

/// Every device that can run a batch here, the one that "auto" takes first. This loads the GPU drivers.
[[nodiscard]] std::vector<Device> devices();

/// Makes a batch one of several that share a job, as MPI's ranks do. On the CPU its instances get the bits that they
/// would in one batch of them all. Faults, a trainer's settings and its results are the whole job's, and count
/// instances so; parameters, state and data are the batch's own.
struct Part {
  std::size_t first = 0;  ///< the job's number for the batch's instance 0
  std::size_t whole = 0;  ///< the job's instances; 0 if the batch has them all
  /// Gives each part's values one after another, in the order of their instances. All parts call it together, at a
  /// trainer's checks, and not all with equally many. Without it a trainer judges the part's instances alone.
  std::function<std::vector<float>(std::span<const float>)> join{};
};

struct BatchOptions {
  std::size_t instances = 1;
  std::uint64_t seed = 1;
  std::string device = "auto";    ///< auto, cpu, cpu:avx512, cpu:avx2, cpu:portable, cuda[:N], opencl[:N], reference
  std::string schedule = "auto";  ///< auto, groups, or on a GPU fused
  std::string variant = "auto";   ///< of the fused kernel that evaluates many samples: auto, local, private
  std::size_t threads = 0;        ///< on the CPU; 0 for all
  bool shared_weights = false;    ///< one set of parameters serves all instances, which keep a state each
  View parameters{};              ///< to start from, on the host: [parameters] or [instances, parameters]
  Part part = Part();             // with braces, GCC 12 wrongly warns callers that `join` is uninitialised
  /// The least precision that products may use: float32, or bf16. With bf16, weights and activations may be rounded to
  /// bfloat16 on their way into a product. Sums, the optimizer's state and the parameters stay float32.
  std::string precision = "float32";
  std::size_t episodes = 0;  ///< if not 0, `step` takes so many samples for each instance, each with a state of its own
};

/// What the last call ran on.
struct Path {
  std::string device;                 ///< as in Device::name
  std::string schedule;               ///< groups or fused; on the reference, reference
  std::string lanes;                  ///< what lies across SIMD lanes or GPU threads: instances, samples or neurons
  std::string detail;                 ///< the SIMD target, the variant, or why a faster path could not be had
  std::string precision = "float32";  ///< of the products; bf16 only if that was asked for and gains something here
};

/// A sample's loss, which is a sum over its outputs. With r = output - target in the network's units, `mse` adds r^2
/// / 2. `huber` adds the same up to |r| = 1, and |r| - 1/2 beyond. `quantile` adds (1 - q) r if r is positive, and
/// otherwise -q r, so that the output learns the quantile q of its target. The cross-entropy needs softmax or sigmoid
/// outputs.
enum class Loss : std::uint8_t { mse, cross_entropy, huber, quantile };

/// Many instances of one network, each with its own weights and state, on one device.
///
/// Inputs are [samples, inputs], shared by all instances (a flat array is read so), or [instances, samples, inputs];
/// targets likewise, or `{}` for none: outputs are then held against the inputs, or a winner's value against 0.
/// With delays the samples are time steps. Arrays on the batch's device are used in place, and a
/// call whose arrays are all there returns before it is done. A batch serves one thread at a time.
class Batch {
 public:
  explicit Batch(Network network, const BatchOptions& options = {});
  Batch(Batch&&) noexcept;
  Batch& operator=(Batch&&) noexcept;
  ~Batch();

  /// Gives [instances, samples, outputs]. The state lasts into the next `run` or `step`.
  [[nodiscard]] std::vector<float> run(View inputs);
  void run(View inputs, MutableView outputs);
  /// As `run`, but gives [samples, outputs]: the mean over the instances, taken on the device. It leaves out those that
  /// have diverged, whose trained parameters are not all finite, and throws if all have.
  [[nodiscard]] std::vector<float> predict(View inputs);
  void predict(View inputs, MutableView outputs);
  /// One sample for each instance: [instances, inputs] to [instances, outputs]. In a batch with `episodes` it is one
  /// for each of those: [instances, episodes, inputs] to [instances, episodes, outputs].
  void step(View inputs, MutableView outputs);

  /// Lets each instance act in the environment for whole episodes. Each starts from zero state, and the batch's own
  /// state is left alone.
  [[nodiscard]] Rollout rollout(const Environment& environment, const RolloutOptions& options = {});

  /// Makes instance i a copy of instance `indices[i]`, in its parameters and its state. Faults stay where they are.
  void select(std::span<const std::size_t> indices);

  /// Zeroes the state of all instances, or of those whose entry in `mask` is not zero. In a batch with `episodes` the
  /// mask may also be [instances, episodes].
  void reset();
  void reset(std::span<const std::uint8_t> mask);
  void reset(const std::vector<bool>& mask);
  void reset(View mask);

  /// Each instance's mean of (output - target)^2 over samples and outputs. Starts from zero state, and leaves it alone.
  [[nodiscard]] std::vector<float> loss(View inputs, View targets);
  void loss(View inputs, View targets, MutableView errors);
  /// [instances, parameters]: the gradient of the mean loss of a sample, through time where there are delays.
  /// It is 0 for what is frozen or stuck.
  [[nodiscard]] std::vector<float> gradient(View inputs, View targets, Loss loss = Loss::mse, double quantile = 0.5);
  void gradient(View inputs, View targets, MutableView to, Loss loss = Loss::mse, double quantile = 0.5);
  /// The chain rule for any loss: takes its derivative by the outputs of a `run` from zero state, [instances, samples,
  /// outputs], to that by the parameters and, unless `{}` is given, that by the inputs, [instances, samples, inputs].
  void backward(View inputs, View by_outputs, MutableView by_parameters, MutableView by_inputs = {});

  /// Copies of [instances, parameters], or of one instance's row. A single row given for all is repeated.
  /// Those of all instances may be on the batch's device.
  [[nodiscard]] std::vector<float> parameters() const;
  [[nodiscard]] std::vector<float> parameters(std::size_t instance) const;
  void copy_parameters(MutableView to) const;
  void set_parameters(View parameters);
  void set_parameters(std::size_t instance, View parameters);

  /// Likewise for the state. An instance's is [longest delay, remembered neurons], the latest step first; the
  /// remembered neurons are those of every group that a link or a formula reads with a delay, in the network's order.
  /// In a batch with `episodes` it has that for each of them.
  [[nodiscard]] std::vector<float> state() const;
  [[nodiscard]] std::vector<float> state(std::size_t instance) const;
  void set_state(View state);
  void set_state(std::size_t instance, View state);

  /// Returns once the device has finished all calls so far.
  void wait();

  /// Writes the format that the extension names. One that holds a single instance gets the best.
  void save(const std::filesystem::path& file) const;

  [[nodiscard]] const Network& network() const;
  [[nodiscard]] std::size_t instances() const;
  /// Those that it was made with, but for `parameters`.
  [[nodiscard]] const BatchOptions& options() const;
  [[nodiscard]] Path path() const;

  /// The instance that training found best, or 0. It is saved with the model. A part counts as the job does.
  [[nodiscard]] std::size_t best() const;
  void set_best(std::size_t instance);

 private:
  friend struct BatchInternals;
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fascicle
