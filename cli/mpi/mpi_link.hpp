// All that the program asks of MPI. It lives in a module, so that the program starts where there is no MPI.
#pragma once

#include <cstddef>
#include <span>

#include "cli/mpi/launcher.hpp"

namespace fascicle::cli {

/// A failure of MPI itself ends the job.
class MpiLink {
 public:
  virtual ~MpiLink() = default;

  /// Gathers as many bytes from each rank, on every rank. Both arrays must last until `gathered` is true.
  virtual void start_gathering(std::span<const std::byte> own, std::byte* all) = 0;
  virtual bool gathered() = 0;

  // These spin until they are done, so the other ranks should be known to be there.
  virtual void gather(std::span<const std::byte> own, std::byte* all, const int* sizes, const int* starts) = 0;
  virtual void send(std::span<const std::byte> bytes, int to) = 0;
  virtual void receive(std::span<std::byte> bytes, int from) = 0;

  virtual void finish() = 0;
  virtual void abort(int status) = 0;

  int rank = 0;
  int ranks = 1;
  int machine = 0;  ///< the lowest rank that shares memory with this one
};

/// Starts MPI. The link lasts as long as the process.
extern "C" MpiLink* fascicle_start_mpi();

/// Loads the module and calls that. Throws unless MPI is there and joins as many ranks as were launched.
[[nodiscard]] MpiLink& start_mpi(const Launch& launch);

}  // namespace fascicle::cli
