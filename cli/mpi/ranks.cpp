#include "cli/mpi/ranks.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "fascicle/error.hpp"

namespace fascicle::cli {
namespace {

constexpr std::size_t piece_bytes = std::size_t{4} << 20U;

// MPI's own waits spin, and would take a core from the ranks that work. This adds a few percent to a wait instead.
void rest_after(std::chrono::duration<double> waited) {
  using namespace std::chrono_literals;
  if (waited < 200us) return std::this_thread::yield();
  std::this_thread::sleep_for(std::min<std::chrono::duration<double>>(waited / 32, 5ms));
}

}  // namespace

Ranks& ranks() {
  static Ranks all;
  return all;
}

void Ranks::start() {
  const std::optional<Launch> launch = find_launch([](const char* name) { return std::getenv(name); });
  if (!launch) return;
  rank_ = launch->rank;
  link_ = &start_mpi(*launch);
  rank_ = link_->rank;
  count_ = link_->ranks;
  words_.resize(count_);
}

int Ranks::finish(int status, const std::string& problem) {
  const auto report = [&] {
    std::fprintf(stderr, "fascicle: %s%s\n", leads() ? "" : fmt::format("rank {}: ", rank_).c_str(), problem.c_str());
  };
  // A rank that has failed ends the job by force if it cannot tell the others soon. The lowest does so first.
  const Seconds patience(3 + 2 * std::log2(double(rank_) + 1));
  if (link_ == nullptr) {
    if (status != 0 && !leads()) std::this_thread::sleep_for(patience);
    if (status != 0) report();
    return status;
  }
  while (!first_that(Purpose::failed)) {
    if (status == 0) {
      meet({Purpose::done});
    } else if (!meet({Purpose::failed, std::uint64_t(status)}, patience)) {
      report();
      link_->abort(status);
      return status;
    }
    if (first_that(Purpose::failed)) break;
    if (first_that(Purpose::join)) {
      gather({});
    } else if (!first_that(Purpose::relay)) {
      break;
    }
  }
  const std::optional<std::size_t> failed = first_that(Purpose::failed);
  if (failed == rank_) report();
  link_->finish();
  return failed ? int(words_[*failed].number) : 0;
}

Shard Ranks::shard_of(std::size_t whole) const {
  const std::size_t each = whole / count_;
  const std::size_t left = whole % count_;
  return {rank_ * each + std::min(rank_, left), each + (rank_ < left ? 1 : 0)};
}

bool Ranks::any(bool own) { return !join(std::span<const char>("!", own ? 1 : 0)).empty(); }

std::string Ranks::from_leader(std::string_view own) {
  const std::vector<char> text = join<char>(leads() ? own : "");
  return {text.begin(), text.end()};
}

void Ranks::require_same(const std::map<std::string, std::string>& facts, std::string_view advice) {
  std::string own;
  for (const auto& [name, value] : facts) own += fmt::format("{}\t{:?}\n", name, value);
  const std::string leaders = from_leader(own);
  if (own == leaders) return;
  // Both are sorted by name, so the earlier of the first two lines that differ names the fact.
  const std::size_t same = std::ranges::mismatch(own, leaders).in1 - own.begin();
  const std::size_t line = own.substr(0, same).rfind('\n') + 1;
  const auto name_in = [&](const std::string& text) { return text.substr(line, text.find('\t', line) - line); };
  const auto [earlier, later] = std::ranges::minmax({name_in(own), name_in(leaders)});
  throw Error(fmt::format("{} differs from rank 0's; {}", earlier.empty() ? later : earlier, advice));
}

void Ranks::spread_standard_input() {
  if (count_ == 1) return;
  const auto check = [](bool done) {
    if (!done) throw Error("standard input cannot be passed to all ranks: " + std::generic_category().message(errno));
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> copy(std::tmpfile(), std::fclose);
  check(copy != nullptr);
  for (std::string piece(piece_bytes, '\0'); !piece.empty();) {
    piece.resize(leads() ? std::fread(piece.data(), 1, piece.size(), stdin) : 0);
    piece = from_leader(piece);
    check(std::ferror(stdin) == 0 && std::fwrite(piece.data(), 1, piece.size(), copy.get()) == piece.size());
  }
  check(std::fseek(copy.get(), 0, SEEK_SET) == 0 && dup2(fileno(copy.get()), STDIN_FILENO) >= 0);
}

bool Ranks::meet(Word own, Seconds patience) {
  word_ = own;
  link_->start_gathering(std::as_bytes(std::span(&word_, 1)), std::as_writable_bytes(std::span(words_)).data());
  for (const auto start = std::chrono::steady_clock::now(); !link_->gathered();) {
    const Seconds waited = std::chrono::steady_clock::now() - start;
    if (waited > patience) return false;
    rest_after(waited);
  }
  return true;
}

void Ranks::meet_to_work(Purpose purpose, Bytes own) {
  meet({purpose, own.size()});
  if (first_that(Purpose::failed)) throw Abandoned();
  if (first_that(Purpose::join) && first_that(Purpose::relay))
    throw Error("the ranks are out of step; all must run the same build on the same files");
}

std::optional<std::size_t> Ranks::first_that(Purpose purpose) const {
  const auto found = std::ranges::find(words_, purpose, &Word::purpose);
  return found == words_.end() ? std::nullopt : std::optional<std::size_t>(found - words_.begin());
}

std::vector<std::byte> Ranks::gather(Bytes own) {
  std::vector<int> sizes;
  std::vector<int> starts;
  std::size_t total = 0;
  for (const Word& word : words_) {
    sizes.push_back(int(word.number));
    starts.push_back(int(std::exchange(total, total + word.number)));
  }
  if (total > INT_MAX) throw Error(fmt::format("the ranks have {} bytes to exchange, over MPI's {}", total, INT_MAX));
  std::vector<std::byte> all(total);
  if (total > 0) link_->gather(own, all.data(), sizes.data(), starts.data());
  return all;
}

std::vector<std::byte> Ranks::join_bytes(Bytes own) {
  if (link_ == nullptr) return {own.begin(), own.end()};
  meet_to_work(Purpose::join, own);
  return gather(own);
}

// Each piece has a meeting of its own, so that a failure of rank 0 stops the senders.
void Ranks::relay(std::span<const float> own, const std::function<void(std::span<const float>)>& take) {
  if (leads()) take(std::exchange(own, {}));
  for (std::vector<float> piece; link_ != nullptr;) {
    meet_to_work(Purpose::relay, std::as_bytes(own));
    const auto sender = std::ranges::find_if(words_, [](const Word& word) { return word.number > 0; });
    if (sender == words_.end()) return;
    const std::size_t from = sender - words_.begin();
    const std::size_t size = std::min<std::size_t>(sender->number, piece_bytes) / sizeof(float);
    if (from == rank_) {
      link_->send(std::as_bytes(own.first(size)), 0);
      own = own.subspan(size);
    } else if (leads()) {
      piece.resize(size);
      link_->receive(std::as_writable_bytes(std::span(piece)), int(from));
      take(piece);
    }
  }
}

}  // namespace fascicle::cli
