#pragma once

#include <cuda_runtime_api.h>

#include "engine/ir/program.hpp"

namespace fascicle::cuda {

/// The stream for this thread's next launch: the one being captured while `replayed` records a graph, or else the
/// current Scope's. It also counts the launch.
cudaStream_t stream_for_launch();

/// Wraps a task in CUDA graphs. A call with new arguments is launched directly, and a repeated one is replayed as a
/// graph.
engine::Task replayed(engine::Task task, int device);

}  // namespace fascicle::cuda
