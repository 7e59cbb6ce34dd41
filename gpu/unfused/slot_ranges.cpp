#include "gpu/unfused/slot_ranges.hpp"

#include "engine/ir/instructions.hpp"

namespace fascicle::gpu {

using namespace engine;

SlotRange derivatives_of(const Contraction& contraction) {
  const int first = contraction.derivatives;
  return first == none ? SlotRange{0, 0} : SlotRange{first, first + contraction.links.targets};
}

SlotRange sources_of(const LinkBlock& links, const Tables& tables) {
  const ConvGeometry s = tables.geometry(links);
  return {links.source, links.source + s.source_rows * s.source_columns * s.source_channels};
}

bool may_touch(const LinkBlock& links, SlotRange range, const Tables& tables) {
  return is_sparse(links) || range.overlaps(targets_of(links)) || range.overlaps(sources_of(links, tables));
}

bool may_touch(const Step& step, SlotRange range, const Tables& tables) {
  const auto lists = [&](Index slots, int count) {
    for (int i = 0; i < count; ++i)
      if (const int slot = tables.at(slots, i); range.overlaps({slot, slot + 1})) return true;
    return false;
  };
  if (const auto* const contraction = std::get_if<Contraction>(&step))
    return may_touch(contraction->links, range, tables) || range.overlaps(derivatives_of(*contraction));
  if (const auto* const move = std::get_if<Move>(&step)) return lists(move->slots, move->count);
  const std::optional<Reduce> each = as_elementwise(step);
  return !each || touches(*each, range.first, range.end, tables);
}

int slots_written_by(const Step& step, const PassArgs& args) {
  if (const auto* const contraction = std::get_if<Contraction>(&step)) return contraction->links.targets;
  if (const auto* const move = std::get_if<Move>(&step)) return move->count;
  const std::optional<Reduce> each = as_elementwise(step);
  return each ? each->terms.count : args.outputs;
}

}  // namespace fascicle::gpu
