// The processes of one job. With no launcher there is one, and MPI is never loaded.
//
// Every exchange opens with a meeting, at which each rank says what it has come for. A rank that has failed, or has
// nothing more to do, goes to the same meetings. So a failure reaches all, and nobody waits for a rank that has left.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/mpi/mpi_link.hpp"
#include "formats/models/shards.hpp"

namespace fascicle::cli {

using formats::Shard;

/// Thrown by an exchange when another rank has failed. That one gives the message.
struct Abandoned {};

/// All ranks that still work must make the same exchanges in the same order.
class Ranks {
 public:
  /// Joins the others, if a launcher has started any.
  void start();
  /// Waits for the others, and returns the job's exit status. Only the lowest rank that failed prints its `problem`.
  [[nodiscard]] int finish(int status, const std::string& problem);

  [[nodiscard]] std::size_t count() const { return count_; }
  /// Rank 0 writes all files and all messages.
  [[nodiscard]] bool leads() const { return rank_ == 0; }
  /// The same for the ranks of one machine.
  [[nodiscard]] int machine() const { return link_ == nullptr ? 0 : link_->machine; }
  [[nodiscard]] std::size_t rank() const { return rank_; }
  /// This rank's part of so many things. The lower ranks take what does not divide.
  [[nodiscard]] Shard shard_of(std::size_t whole) const;

  /// Every rank's values one after another, on every rank.
  template <typename Value>
  [[nodiscard]] std::vector<Value> join(std::span<const Value> own) {
    const std::vector<std::byte> bytes = join_bytes(std::as_bytes(own));
    const auto* const first = reinterpret_cast<const Value*>(bytes.data());
    return {first, first + bytes.size() / sizeof(Value)};
  }

  /// Likewise, but only to rank 0, which takes them a piece at a time.
  void relay(std::span<const float> own, const std::function<void(std::span<const float>)>& take);

  [[nodiscard]] bool any(bool own);
  /// Rank 0's text.
  [[nodiscard]] std::string from_leader(std::string_view own);
  /// Throws on a rank whose facts are not rank 0's, with the name of the first that differs.
  void require_same(const std::map<std::string, std::string>& facts, std::string_view advice);
  /// Gives every rank the standard input that a launcher gives only to rank 0.
  void spread_standard_input();

 private:
  using Bytes = std::span<const std::byte>;
  using Seconds = std::chrono::duration<double>;

  enum class Purpose : std::uint64_t { join, relay, done, failed };
  struct Word {
    Purpose purpose = Purpose::done;
    std::uint64_t number = 0;  ///< the bytes that it brings, or its exit status
  };

  /// Fills `words_`. False if the others have not come in time.
  bool meet(Word own, Seconds patience = Seconds::max());
  void meet_to_work(Purpose purpose, Bytes own);
  [[nodiscard]] std::optional<std::size_t> first_that(Purpose purpose) const;
  std::vector<std::byte> gather(Bytes own);
  std::vector<std::byte> join_bytes(Bytes own);

  MpiLink* link_ = nullptr;
  std::size_t rank_ = 0;
  std::size_t count_ = 1;
  Word word_;
  std::vector<Word> words_;  ///< of the last meeting, by rank
};

[[nodiscard]] Ranks& ranks();

}  // namespace fascicle::cli
