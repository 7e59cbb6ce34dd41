#include "cuda/graph_replay.hpp"

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>

#include "cuda/check.hpp"
#include "cuda/streams.hpp"

namespace fascicle::cuda {
namespace {

// A graph of one launch saves nothing. A graph of very many takes longer to build (15 us for each launch) than it
// saves.
constexpr std::size_t min_launches = 2;
constexpr std::size_t max_launches = 4096;
constexpr std::size_t max_calls = 8;

thread_local cudaStream_t recording = nullptr;
thread_local std::size_t launches = 0;

using Graph = std::shared_ptr<CUgraphExec_st>;

Graph record(const engine::Task& task, const engine::Call& call, int device) {
  cudaStream_t made = nullptr;
  check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), "making a stream");
  const std::shared_ptr<CUstream_st> stream(made, cudaStreamDestroy);
  check(cudaStreamBeginCapture(made, cudaStreamCaptureModeThreadLocal), "recording a graph");
  cudaGraph_t graph = nullptr;
  cudaError_t status = cudaSuccess;
  {
    const std::shared_ptr<void> ends(
        nullptr, [&](void*) { status = cudaStreamEndCapture(std::exchange(recording, nullptr), &graph); });
    recording = made;
    task.launch(call);
  }
  check(status, "recording a graph");
  const std::shared_ptr<CUgraph_st> owner(graph, cudaGraphDestroy);
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiate(&ready, graph), "building a graph");
  return owned(device, ready, cudaGraphExecDestroy);
}

struct Seen {
  engine::Call call;
  std::size_t launches;
  Graph graph;
};

}  // namespace

cudaStream_t stream_for_launch() {
  ++launches;
  return recording != nullptr ? recording : stream_of_scope();
}

engine::Task replayed(engine::Task task, int device) {
  const std::size_t scratch = task.scratch;
  return {[task = std::move(task), device, calls = std::make_shared<std::deque<Seen>>()](const engine::Call& call) {
            const OnCard card(device);
            if (capture_of_scope()) return task.launch(call);  // the launches go into the caller's own graph
            const auto seen = std::ranges::find(*calls, call, &Seen::call);
            if (seen == calls->end()) {
              launches = 0;
              task.launch(call);
              if (calls->size() == max_calls) calls->pop_front();
              calls->push_back({call, launches, nullptr});
            } else if (seen->launches < min_launches || seen->launches > max_launches) {
              task.launch(call);
            } else {
              if (!seen->graph) seen->graph = record(task, call, device);
              check(cudaGraphLaunch(seen->graph.get(), stream_of_scope()), "launching a graph");
            }
          },
          scratch};
}

}  // namespace fascicle::cuda
