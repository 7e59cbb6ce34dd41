// The steps that take each neuron alone. They are the same however the lanes lie.

// A column past the last sample repeats one that exists, and counts for nothing.
typedef struct {
  size_t row;
  bool counts;
} Sample;

DEVICE Sample sample_of(const Worker* w, int r) {
  const int wanted = w->sequence + w->lane + r * w->columns;
  const int sequence = lesser(wanted, w->last - 1);
  const int row = (w->job.shuffled ? w->order[sequence] : sequence) * w->job.length + w->time;
  const bool within = w->job.length == 1 || row < w->job.rows;
  const Sample sample = {(size_t)(within ? row : w->job.rows - 1), within && wanted < w->last};
  return sample;
}

DEVICE void run_move(const Worker* w, Move move) {
  const int ring = move.kind >= MOVE_RECALL ? ring_row(w->job, move, w->time) : 0;
  EACH_DEPTH(r) {
    const Column at = deeper(w->at, r);
    const Sample sample = sample_of(w, r);
    EACH(w->team, i, move.count) {
      const int slot = index_at(at, move.slots, i);
      const int other = index_at(at, move.others, i);
      const size_t kept = (size_t)(ring + other) * w->job.weights.interleave;
      if (move.kind == MOVE_LOAD)
        set_slot(at, slot, scaled(at, move.scaling, i, w->inputs[sample.row * w->job.inputs + i]));
      if (move.kind == MOVE_FILL) set_slot(at, slot, move.value);
      if (move.kind == MOVE_COPY) set_slot(at, slot, slot_at(at, other));
      if (move.kind == MOVE_RECALL) set_slot(at, slot, ring < 0 ? 0.0F : w->history[kept]);
      if (move.kind == MOVE_REMEMBER) w->history[kept] = slot_at(at, slot);
      if (move.kind == MOVE_STORE && sample.counts && w->instance < w->job.weights.instances) {
        w->outputs[sample.row * w->job.outputs + i] = unscaled(at, move.scaling, i, slot_at(at, slot));
      }
    }
  }
}

DEVICE void run_compare(const Worker* w, Compare compare) {
  EACH_DEPTH(r) {
    const Sample sample = sample_of(w, r);
    EACH(w->team, i, compare.count) {
      const float given = w->targets[sample.row * w->job.outputs + index_at(w->at, compare.columns, i)];
      compare_output(deeper(w->at, r), compare, i, given, sample.counts ? 1.0F : 0.0F);
    }
  }
}

DEVICE void run_softmax(const Worker* w, Softmax softmax) {
  EACH_DEPTH(r) {
    if (w->team.member == 0) normalise(deeper(w->at, r), softmax);
  }
}

DEVICE void run_share(const Worker* w, Share share) {
  EACH_DEPTH(r) {
    EACH(w->team, t, share.block.targets) share_links(deeper(w->at, r), share, t);
  }
}
