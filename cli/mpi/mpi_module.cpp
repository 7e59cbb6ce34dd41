// The only file that knows MPI.
#include <mpi.h>

#include "cli/mpi/mpi_link.hpp"

namespace fascicle::cli {
namespace {

class World final : public MpiLink {
 public:
  World() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm neighbours = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &neighbours);
    MPI_Allreduce(&rank, &machine, 1, MPI_INT, MPI_MIN, neighbours);
    MPI_Comm_free(&neighbours);
  }

  void start_gathering(std::span<const std::byte> own, std::byte* all) override {
    MPI_Iallgather(own.data(), int(own.size()), MPI_BYTE, all, int(own.size()), MPI_BYTE, MPI_COMM_WORLD, &gathering_);
  }

  bool gathered() override {
    int done = 0;
    MPI_Test(&gathering_, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }

  void gather(std::span<const std::byte> own, std::byte* all, const int* sizes, const int* starts) override {
    MPI_Allgatherv(own.data(), int(own.size()), MPI_BYTE, all, sizes, starts, MPI_BYTE, MPI_COMM_WORLD);
  }

  void send(std::span<const std::byte> bytes, int to) override {
    MPI_Send(bytes.data(), int(bytes.size()), MPI_BYTE, to, 0, MPI_COMM_WORLD);
  }

  void receive(std::span<std::byte> bytes, int from) override {
    MPI_Recv(bytes.data(), int(bytes.size()), MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

  void finish() override { MPI_Finalize(); }
  void abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  MPI_Request gathering_ = MPI_REQUEST_NULL;
};

}  // namespace

MpiLink* fascicle_start_mpi() {
  static World world;
  return &world;
}

}  // namespace fascicle::cli
