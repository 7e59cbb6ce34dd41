#include "cli/mpi/rank_device.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>

#include "cli/mpi/ranks.hpp"
#include "cli/output.hpp"

namespace fascicle::cli {
namespace {

struct Neighbour {
  std::size_t rank = 0;
  int machine = 0;
  cpu_set_t cores{};  ///< those that the launcher lets it use
};

// A core counts as a third for each of three ranks that may use it.
std::size_t share_of_cores(const Neighbour& self, const std::vector<Neighbour>& neighbours) {
  double share = 1e-6;  // lest three thirds be rounded down
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    const auto uses = [&](const Neighbour& one) { return CPU_ISSET(core, &one.cores); };
    if (uses(self)) share += 1.0 / double(std::ranges::count_if(neighbours, uses));
  }
  return std::max<std::size_t>(std::size_t(share), 1);
}

// Ranks share the devices if they outnumber them. An OpenCL processor is taken only where there is no GPU.
std::string device_in_turn(const std::string& kind, std::size_t local_rank) {
  std::vector<Device> found = devices();
  std::erase_if(found, [&](const Device& device) { return !device.name.starts_with(kind); });
  if (std::ranges::any_of(found, &Device::gpu)) std::erase_if(found, [](const Device& device) { return !device.gpu; });
  return found.empty() ? kind : found[local_rank % found.size()].name;  // the batch will say why there is none
}

}  // namespace

BatchOptions with_rank_device(const Arguments& arguments, BatchOptions options) {
  if (ranks().count() == 1) return options;
  // What "auto" means depends on the machine, so rank 0 decides for all.
  std::string best = options.device == "auto" && ranks().leads() ? devices().front().name : options.device;
  best = ranks().from_leader(best.substr(0, best.find(':')));
  if (arguments.text("--device") == "auto") options.device = best;

  Neighbour self{ranks().rank(), ranks().machine()};
  sched_getaffinity(0, sizeof self.cores, &self.cores);
  std::vector<Neighbour> neighbours = ranks().join<Neighbour>({&self, 1});
  std::erase_if(neighbours, [&](const Neighbour& one) { return one.machine != self.machine; });
  if (options.threads == 0 && std::getenv("OMP_NUM_THREADS") == nullptr)
    options.threads = share_of_cores(self, neighbours);
  if (options.device == "cuda" || options.device == "opencl") {
    const auto local = std::ranges::find(neighbours, self.rank, &Neighbour::rank);
    options.device = device_in_turn(options.device, local - neighbours.begin());
  }
  return options;
}

void note_rank_device(const Arguments& arguments, const BatchOptions& options) {
  if (ranks().count() == 1) return;
  note(arguments, fmt::format("rank 0 of {} takes {}{}", ranks().count(), options.device,
                              options.threads == 0 ? "" : " and " + counted(options.threads, "thread")));
}

}  // namespace fascicle::cli
