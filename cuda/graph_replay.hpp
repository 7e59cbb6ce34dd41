#pragma once

#include <cuda_runtime_api.h>

#include "engine/ir/program.hpp"

namespace fascicle::cuda {

/// Where this thread's next launch goes: into a graph while it records one, or else to its Scope's stream.
cudaStream_t stream_for_launch();

/// Launches a task directly the first time that it sees a call, and as a graph when the call comes again.
engine::Task replayed(engine::Task task, int device);

}  // namespace fascicle::cuda
