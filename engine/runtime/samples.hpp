#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "engine/runtime/backend.hpp"
#include "fascicle/array.hpp"

namespace fascicle::engine {

std::string to_string(const Shape& shape);

/// The array has this shape, or is flat and has as many values.
void require_shape(const View& array, const Shape& shape, std::string_view name);
/// The array has a row of `width` for each of `count` instances, or one for all.
void require_rows(const View& rows, std::size_t count, std::size_t width, std::string_view name);
/// Likewise, and on the host.
std::span<const float> host_rows(const View& rows, std::size_t count, std::size_t width, std::string_view name);

/// A step's inputs and outputs, as those of a run of one sample each.
std::pair<View, MutableView> as_run(const View& inputs, const MutableView& outputs, std::size_t instances,
                                    std::size_t input_count, std::size_t output_count);
/// Room on the host for the outputs of a run.
std::vector<float> outputs_for(const View& inputs, std::size_t instances, std::size_t input_count,
                               std::size_t output_count);

/// The instance, if there is such a one.
int checked_instance(std::size_t instance, std::size_t instances);

/// How many rows an array of inputs or targets has, and whether each instance has its own.
struct Rows {
  int count = 0;
  bool own = false;
  std::optional<Patches> patches{};
  auto operator<=>(const Rows&) const = default;
};

Rows rows_of(const View& array, int instances, int columns, std::string_view name);

/// The floats that an array takes: for patches, those of their images.
std::size_t stored_floats(const View& array);

/// How a pass finds these rows, which must be patches.
PatchGeometry patch_geometry_of(const Rows& rows);

/// Inputs with their targets, if any.
struct Samples {
  Rows inputs;
  Rows targets;
  bool mirrored = false;  ///< the targets are the inputs
  auto operator<=>(const Samples&) const = default;
};

Samples samples_of(const Plan& plan, int instances, const View& inputs, const View& targets);

/// Lends the device a caller's array: the array itself if it is there already, or else a copy that is reused.
class StagingBuffer {
 public:
  /// If the device touches each float only `once`, a small copy stays on the host, which spares a transfer.
  Address in(Backend& backend, const View& array, bool once = false);
  Address out(Backend& backend, const View& array, bool once = false);
  /// Brings back what the device wrote to `out`.
  void back(Backend& backend, const MutableView& array) const;

 private:
  Buffer copy_;
  std::size_t capacity_ = 0;
  bool wants_mapped_ = false;
  bool mapped_ = false;
};

/// Likewise for inputs with their targets.
struct SampleStaging {
  Call in(Backend& backend, const Samples& samples, const View& given_inputs, const View& given_targets);

  StagingBuffer inputs;
  StagingBuffer targets;
};

}  // namespace fascicle::engine
