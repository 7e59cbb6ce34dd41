// A link's gradient is its target slot, an error, times its source slot.

typedef struct {
  int target;
  int source;
  int weight;
} Ends;

DEVICE int link_count(Column at, Block block) { return first_link(at, block, block.targets); }

// Of a listed block's j-th link, or of the link that has a dense block's j-th weight.
DEVICE Ends ends_of(Column at, Block block, int j) {
  Ends ends;
  ends.weight = link_weight(at, block, j);
  if (block.links >= 0) {
    ends.target = block.target + entry_at(at, block.owners + j);
    ends.source = entry_at(at, block.links + j);
  } else {
    ends.target = block.target + (lies_by_target(block) ? j / block.sources : j % block.targets);
    ends.source = block.source + (lies_by_target(block) ? j % block.sources : j / block.targets);
  }
  return ends;
}

// For one column: to[weight] = scale * gradient, plus what it held if it `adds`. A thread owns each weight.
DEVICE void run_outer(const Worker* w, Block block, WEIGHTS float* to, float scale, bool adds) {
  const Column at = w->at;
#if !defined(LANES) || LANES_ACROSS_NEURONS
  const bool by_target = lies_by_target(block);
  const int length = by_target ? block.sources : block.targets;
  const int along = by_target ? block.source : block.target;
  if (w->lanes == ACROSS_NEURONS && block.links < 0 && !w->job.pulls &&
      (length | along | block.weight | w->job.weights.length) % 4 == 0) {
    EACH(w->team, j, link_count(at, block) / 4) {
      WEIGHTS float4* const sum = (WEIGHTS float4*)(to + block.weight) + j;

      const float4 old = adds ? *sum : ZERO(float4);
      const float4 other = ((SIGNALS const float4*)(at.slots + along))[j % (length / 4)];
      const float factor = scale * at.slots[(by_target ? block.target : block.source) + j / (length / 4)];
      const float4 next = {old.x + factor * other.x, old.y + factor * other.y, old.z + factor * other.z,
                           old.w + factor * other.w};
      *sum = next;
    }
    return;
  }
#endif
  EACH(w->team, j, link_count(at, block)) {
    const Ends ends = ends_of(at, block, j);
    WEIGHTS float* const sum = to + (Offset)ends.weight * at.weight_step;
    const float signal =
        w->job.pulls ? weight_at(at, ends.weight) - slot_at(at, ends.source) : slot_at(at, ends.source);
    *sum = (adds ? *sum : 0.0F) + scale * slot_at(at, ends.target) * signal;
  }
}

// For many columns in local memory: a thread adds up a 4 x 4 tile of the gradient over all of them, in their order.
DEVICE void add_tile(GLOBAL const int* tile, LOCAL const float* slots, int pitch, int columns, float* sums) {
  LOCAL const float4* rows[8];
  TIMES(i, 8) rows[i] = (LOCAL const float4*)(slots + tile[i] * pitch);
  _Pragma("unroll 2") for (int c = 0; c < columns / 4; ++c) {
    float4 sources[4];
    TIMES(k, 4) sources[k] = rows[4 + k][c];
    TIMES(t, 4) {
      const float4 error = rows[t][c];
      TIMES(k, 4) sums[4 * t + k] = dot_of(error, sources[k], sums[4 * t + k]);
    }
  }
}

DEVICE void store_tile(GLOBAL const int* tile, const float* sums, float scale, WEIGHTS float* to, int step) {
  TIMES(i, 16) {
    if (tile[8 + i] >= 0) to[(Offset)tile[8 + i] * step] = scale * sums[i];
  }
}
