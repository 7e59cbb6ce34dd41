// Checks the shapes of a caller's arrays, and stages them on the device.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "engine/runtime/backend.hpp"
#include "fascicle/array.hpp"

namespace fascicle::engine {

std::string to_string(const Shape& shape);

/// Throws unless the array has this shape, or is flat and has as many values.
void require_shape(const View& array, const Shape& shape, std::string_view name);
/// Throws unless the array has a row of `width` for each of `count` instances, or one row for all.
void require_rows(const View& rows, std::size_t count, std::size_t width, std::string_view name);
/// As `require_rows`, for an array that must be on the host. Returns its values.
std::span<const float> host_rows(const View& rows, std::size_t count, std::size_t width, std::string_view name);

/// Reshapes the arrays of Batch::step to those of a Batch::run with one sample for each instance, or if `episodes` is
/// not 0 with that many.
std::pair<View, MutableView> as_run(const View& inputs, const MutableView& outputs, std::size_t instances,
                                    std::size_t input_count, std::size_t output_count, std::size_t episodes = 0);
/// Allocates the outputs of a run on the host.
std::vector<float> outputs_for(const View& inputs, std::size_t instances, std::size_t input_count,
                               std::size_t output_count);

/// Returns the instance as an int, or throws if it is out of range.
int checked_instance(std::size_t instance, std::size_t instances);

/// How many rows an array of inputs or targets has, and whether each instance has its own.
struct Rows {
  int count = 0;
  bool own = false;
  std::optional<Patches> patches{};
  auto operator<=>(const Rows&) const = default;
};

Rows rows_of(const View& array, int instances, int columns, std::string_view name);

/// Counts the floats that an array occupies. For patches, these are the floats of their images.
std::size_t stored_floats(const View& array);

/// Returns the geometry by which a pass loads these rows, which must be patches.
PatchGeometry patch_geometry_of(const Rows& rows);

/// Inputs with their targets, if any.
struct Samples {
  Rows inputs;
  Rows targets;
  bool mirrored = false;  ///< the targets are the inputs
  bool listed = false;    ///< a pass takes them through row lists, which weigh each
  auto operator<=>(const Samples&) const = default;
};

Samples samples_of(const Plan& plan, int instances, const View& inputs, const View& targets);

/// Makes a caller's array available to the device: in place if it is there already, or else through a reused copy.
class StagingBuffer {
 public:
  /// If the device accesses each float only `once`, a small copy stays in mapped host memory, which saves a transfer.
  Address in(Backend& backend, const View& array, bool once = false);
  Address out(Backend& backend, const View& array, bool once = false);
  /// Copies what the device wrote to `out` back into the caller's array.
  void back(Backend& backend, const MutableView& array) const;

 private:
  Buffer copy_;
  std::size_t capacity_ = 0;
  bool wants_mapped_ = false;
  bool mapped_ = false;
};

/// The staging buffers for inputs and their targets.
struct SampleStaging {
  Call in(Backend& backend, const Samples& samples, const View& given_inputs, const View& given_targets);

  StagingBuffer inputs;
  StagingBuffer targets;
};

}  // namespace fascicle::engine
