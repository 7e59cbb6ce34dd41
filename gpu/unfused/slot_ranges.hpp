#pragma once

// Which slots a step may read or write.

#include <algorithm>

#include "engine/lower/pass.hpp"

namespace fascicle::gpu {

struct SlotRange {
  int first;
  int end;

  [[nodiscard]] bool overlaps(SlotRange other) const { return std::max(first, other.first) < std::min(end, other.end); }
  auto operator<=>(const SlotRange&) const = default;
};

inline SlotRange targets_of(const engine::LinkBlock& links) { return {links.target, links.target + links.targets}; }
/// Not for listed links, whose sources may be anywhere.
SlotRange sources_of(const engine::LinkBlock& links, const engine::Tables& tables);
/// Empty if the contraction neither writes nor reads derivatives.
SlotRange derivatives_of(const engine::Contraction& contraction);

bool may_touch(const engine::LinkBlock& links, SlotRange range, const engine::Tables& tables);
bool may_touch(const engine::Step& step, SlotRange range, const engine::Tables& tables);

/// An estimate, for the cost model.
int slots_written_by(const engine::Step& step, const engine::PassArgs& args);

}  // namespace fascicle::gpu
