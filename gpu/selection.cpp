// Launches the operations on swarms: kernels/selection.h, kernels/sort.h and kernels/moments.h.

#include <algorithm>
#include <utility>

#include "gpu/backend.hpp"

namespace fascicle::gpu {

using namespace engine;

namespace {

constexpr std::size_t floats_per_minimum = sizeof(Uint64) / sizeof(float);

Grid thread_for_each(const Backend& backend, int count) {
  const int threads = backend.threads_for(count);
  return {{std::max(divide_up(count, threads), 1), 1, 1}, threads};
}

Task leaders_task(Backend& backend, const SelectArgs& args, Address scalars) {
  const int chunks = divide_up(args.swarm_size, int{SELECT_CHUNK});
  const std::int64_t blocks = std::int64_t{args.swarms} * chunks;
  return {[=, &backend, select = backend.builtin("select_kernel"),
           leader = backend.builtin("leader_kernel")](const Call& call) {
            backend.launch(select, {{blocks, 1, 1}, SELECT_THREADS}, args, chunks, scalars, call.scratch);
            if (chunks > 1)
              backend.launch(leader, {{args.swarms, 1, 1}, SELECT_THREADS}, args, chunks, scalars, call.scratch);
          },
          chunks > 1 ? floats_per_minimum * blocks : 0};
}

Task ranks_task(Backend& backend, const SelectArgs& args, Address scalars) {
  const int count = args.swarms * args.swarm_size;
  const Grid keys = thread_for_each(backend, count);
  if (args.swarm_size <= SORT_TILE) {
    return {[=, &backend, kernel = backend.builtin("rank_by_counting_kernel")](const Call&) {
      backend.launch(kernel, keys, args, scalars);
    }};
  }
  const Grid tiles{{std::int64_t{args.swarms} * divide_up(args.swarm_size, int{SORT_TILE}), 1, 1}, SORT_TILE};
  return {[=, &backend, sort = backend.builtin("sort_tiles_kernel"), merge = backend.builtin("merge_runs_kernel"),
           rank = backend.builtin("rank_by_search_kernel")](const Call& call) {
            backend.launch(sort, tiles, args, scalars, call.scratch);
            // The keys go back and forth between the two halves of the scratch.
            Uint64 from = 0;
            Uint64 to = count;
            int run = SORT_TILE;
            for (; run * MERGE_WAYS < args.swarm_size; run *= MERGE_WAYS) {
              backend.launch(merge, keys, args, run, call.scratch, from, to);
              std::swap(from, to);
            }
            backend.launch(rank, keys, args, run, call.scratch, from, scalars);
          },
          std::size_t{2} * count};
}

}  // namespace

Task Backend::prepare(const SelectOp& select_op) {
  Task leaders = leaders_task(*this, select_op.select_args, select_op.operands.scalars);
  if (select_op.select_args.fitness_ranks == 0) return leaders;
  const Task ranks = ranks_task(*this, select_op.select_args, select_op.operands.scalars);
  return {[=](const Call& call) {
            leaders.launch(call);
            ranks.launch(call);
          },
          std::max(leaders.scratch, ranks.scratch)};
}

Task Backend::prepare(const MomentsOp& moments_op) {
  const MomentsArgs args = moments_op.args;
  const Uint64 sums = element_count(args.swarms);
  if (sums == 0) return {[](const Call&) {}};
  const int split_k = 2 * args.swarm_size > args.particles.interleave ? args.particles.interleave : 1;
  const std::int64_t blocks = std::int64_t{packet_count(args.swarms)} * args.swarms.interleave *
                              divide_up(args.swarms.length, MOMENTS_THREADS / split_k);
  const auto wanted_slices =
      static_cast<int>(divide_up(std::int64_t{tuning_.moments_blocks_per_sm} * info().multiprocessors, blocks));
  const int slice_size = round_up(divide_up(args.swarm_size, wanted_slices), split_k * tuning_.min_moments_terms);
  const int slices = divide_up(args.swarm_size, slice_size);
  const Uint64 parts = slices > 1 ? slices * sums : 0;
  return {[=, this, kernel = builtin("moments_kernel"), adder = builtin("reduce_slices_kernel")](const Call& call) {
            launch(kernel, {{blocks, slices, 1}, MOMENTS_THREADS}, args, split_k, slice_size, moments_op.particles,
                   moments_op.scalars, slices > 1 ? call.scratch : moments_op.first,
                   slices > 1 ? call.scratch : moments_op.second, parts);
            if (slices == 1) return;
            reduce_slices(adder, call.scratch, 0, sums, slices, moments_op.first);
            reduce_slices(adder, call.scratch, parts, sums, slices, moments_op.second);
          },
          2 * parts};
}

Task Backend::prepare(const BestOp& best_op) {
  const int chunks = divide_up(best_op.args.candidates.instances, int{SELECT_CHUNK});
  return {[=, this, take = builtin("take_fitness_kernel"), update = builtin("update_best_kernel"),
           copy = builtin("copy_best_kernel"),
           positions = thread_for_each(*this, best_op.args.candidates.length)](const Call& call) {
            launch(take, {{chunks, 1, 1}, SELECT_THREADS}, best_op.args, call.inputs, best_op.losses, call.scratch);
            launch(update, {{1, 1, 1}, SELECT_THREADS}, chunks, call.scratch, best_op.losses, best_op.status);
            launch(copy, positions, best_op.args, best_op.status, best_op.candidates, best_op.best);
          },
          floats_per_minimum * chunks};
}

}  // namespace fascicle::gpu
