// Checks each form of `Links` against its groups, and counts its links and weights.

#include "engine/network/validate_links.hpp"

#include <algorithm>
#include <utility>

#include "engine/runtime/fail.hpp"

namespace fascicle::engine {
namespace {

std::size_t check_pairs(const Links& links, const Neurons& from, const Neurons& to) {
  if (links.window || links.pool != Pool::none) fail("pairs take no window and no pool");
  for (const auto [source, target] : *links.pairs) {
    if (source < from.size && target < to.size) continue;
    fail("the pair [{}, {}] is out of range: sources go from 0 to {} and targets from 0 to {}", source, target,
         from.size - 1, to.size - 1);
  }
  return links.pairs->size();
}

EntrySize check_window(const Links& links, const Neurons& from, const Neurons& to, ResolvedNetwork::Entry& entry) {
  const Neurons& under = links.transposed ? to : from;
  const Neurons& over = links.transposed ? from : to;
  if (const Extent pixels = links.window->places(under.grid); pixels != over.grid) {
    fail("the window has {} places on the {} grid of \"{}\", but the grid of \"{}\" is {}", fmt::join(pixels, "x"),
         fmt::join(under.grid, "x"), under.name, over.name, fmt::join(over.grid, "x"));
  }
  const double offsets = static_cast<double>(links.window->size[0]) * static_cast<double>(links.window->size[1]);
  const double each = offsets * (links.pool == Pool::none ? static_cast<double>(under.channels()) : 1);
  if (std::max(each * static_cast<double>(over.size), offsets * static_cast<double>(under.channels())) > 2e9) {
    fail("the window passes the limit of 2e9 links");
  }
  entry.geometry = geometry_of(*links.window, under.grid, under.channels(), over.channels());
  if (links.pool != Pool::none && from.channels() != to.channels()) {
    fail("a pooling keeps the {} channels of its source, but its target has {}", from.channels(), to.channels());
  }
  const auto links_each = static_cast<std::size_t>(each);
  return {links_each * over.size, links_each * over.channels()};
}

void check_pool(const Links& links, const Neurons& to) {
  if (!links.weights.empty() || links.shares) fail("a pool has no weights");
  const bool local = links.pool == Pool::max || links.pool == Pool::mean;
  if (local != links.window.has_value()) fail("the pools max and mean take a window, and the others none");
  const std::size_t size = links.pool == Pool::winner ? 2 : 1;
  if (!local && to.size != size) fail("this pool gives {} values, but its target has {} neurons", size, to.size);
}

void check_sharing(const Network& network, const ResolvedNetwork& resolved, std::size_t weights) {
  const ResolvedNetwork::Entry& entry = resolved.entries.back();
  const Links& links = network.links[resolved.entries.size() - 1];
  if (*links.shares + 1 >= resolved.entries.size() || *links.shares >= resolved.entries.size()) {
    fail("they share the weights of entry {}, which must be an earlier one, counted from 0", *links.shares);
  }
  const ResolvedNetwork::Entry& owner = resolved.entries[*links.shares];
  const Links& owned = network.links[*links.shares];
  if (owned.shares || owned.pool != Pool::none) fail("entry {} has no weights of its own to share", *links.shares);
  if (owned.transposed) fail("entry {} is transposed; give the weights to an entry that is not", *links.shares);
  if (resolved.groups[owner.to].input) fail("the weights of a group that settles cannot be shared");
  if (!links.weights.empty()) fail("links that share weights cannot give their own");
  if (links.pairs && links.transposed) fail("pairs cannot be transposed; list them the other way round");
  const Neurons& from = network.neurons[links.transposed ? entry.to : entry.from];
  const Neurons& owner_from = network.neurons[owner.from];
  bool alike = links.pairs.has_value() == owned.pairs.has_value() && std::cmp_equal(weights, owner.count) &&
               links.window.has_value() == owned.window.has_value();
  if (alike && links.window) {
    alike = links.window->size == owned.window->size && from.channels() == owner_from.channels() &&
            (!links.transposed || (links.window == owned.window && from.grid == owner_from.grid));
  } else if (alike && !links.pairs) {
    alike = from.size == owner_from.size;
  }
  if (!alike) {
    fail("their {} weights do not have the form of the {} of \"{}->{}\"{}", weights, owner.count, owned.from, owned.to,
         links.transposed ? ", transposed" : "");
  }
}

void make_standalone(ResolvedNetwork& resolved, ResolvedNetwork::Entry& entry) {
  if (resolved.groups[entry.to].op != CONTRACT_SUM) fail("windows, pools and shared weights need targets that sum");
  entry.standalone = resolved.groups[entry.from].whole = resolved.groups[entry.to].whole = true;
}

}  // namespace

ConvGeometry geometry_of(const Window& window, Extent grid, std::size_t source_channels, std::size_t channels) {
  const Extent pixels = window.places(grid);
  const auto word = [](std::size_t size) { return static_cast<int>(size); };
  return {.rows = word(pixels[0]),
          .columns = word(pixels[1]),
          .channels = word(channels),
          .source_rows = word(grid[0]),
          .source_columns = word(grid[1]),
          .source_channels = word(source_channels),
          .height = word(window.size[0]),
          .width = word(window.size[1]),
          .stride_down = word(window.stride[0]),
          .stride_across = word(window.stride[1]),
          .padding_down = word(window.padding[0]),
          .padding_across = word(window.padding[1]),
          .reversed = 0,
          .offset_stride = word(source_channels)};
}

EntrySize validate_last_entry(const Network& network, ResolvedNetwork& resolved) {
  ResolvedNetwork::Entry& entry = resolved.entries.back();
  entry.owner = static_cast<int>(resolved.entries.size()) - 1;
  const Links& links = network.links[entry.owner];
  const Neurons& from = network.neurons[entry.from];
  const Neurons& to = network.neurons[entry.to];
  ResolvedNetwork::Group& target = resolved.groups[entry.to];
  const bool special = links.window || links.pool != Pool::none || links.shares;
  if (to.settles > 0 && (entry.from != entry.to || links.delay > 0 || links.pairs || special || target.entries > 0)) {
    fail("a group that settles takes only one entry: dense links from itself, with no delay");
  }
  if (target.input && to.settles == 0) fail("no link may lead into an input");
  if (links.delay > delay_limit) fail("the delay is {}; the limit is {}", links.delay, delay_limit);
  if (links.transposed && !links.shares && (!links.window || links.pool != Pool::none))
    fail("only shared weights and convolutions can be transposed");
  if (links.pool != Pool::none) check_pool(links, to);
  for (int e = 0; e < entry.owner && links.pool != Pool::none; ++e) {
    if (resolved.entries[e].to == entry.to && network.links[e].pool != Pool::none)
      fail("\"{}\" takes one pool, and has one", to.name);
  }
  entry.delay = static_cast<int>(links.delay);
  ++target.entries;
  target.windowed = target.windowed || links.window;

  EntrySize size{from.size * to.size, from.size * to.size};
  if (links.pairs) size.links = size.weights = check_pairs(links, from, to);
  if (links.window) size = check_window(links, from, to, entry);
  if (to.settles > 0) size.links -= to.size;
  if (special || to.settles > 0) make_standalone(resolved, entry);
  if (links.shares) {
    check_sharing(network, resolved, size.weights);
    entry.owner = static_cast<int>(*links.shares);
    make_standalone(resolved, resolved.entries[entry.owner]);
  }
  if (links.shares || links.pool != Pool::none) size.weights = 0;

  if (links.weights.empty() || links.weights.size() == size.weights) return size;
  if (links.pairs) fail("got {} weights for {} pairs", links.weights.size(), size.weights);
  if (links.window) {
    fail("got {} weights, but {} kernels of {}x{} need {}", links.weights.size(), entry.geometry.channels,
         fmt::join(links.window->size, "x"), entry.geometry.source_channels, size.weights);
  }
  fail("got {} weights, but {} sources x {} targets need {}", links.weights.size(), from.size, to.size, size.weights);
}

}  // namespace fascicle::engine
