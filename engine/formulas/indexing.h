// Where things lie. Shared by the host and the kernels.

INDEXING size_t element_at(Layout layout, int instance, int position) {
  const size_t tile = layout.shared ? 0 : instance / layout.interleave;
  return (tile * layout.length + position) * layout.interleave + instance % layout.interleave;
}

INDEXING int tile_count(Layout layout) { return (layout.instances + layout.interleave - 1) / layout.interleave; }

INDEXING size_t element_count(Layout layout) {
  return (size_t)(layout.shared ? 1 : tile_count(layout)) * layout.length * layout.interleave;
}

// Floats in a row of scalars: whole vectors and warps.
INDEXING int scalar_stride(int instances) { return (instances + 31) / 32 * 32; }

// Whether a dense block's weights lie as a row for each target, or else as one for each source.
INDEXING bool lies_by_target(Block block) { return block.source_stride == 1 && block.sources >= block.targets; }

INDEXING int lesser(int a, int b) { return a < b ? a : b; }

// The rows of the sequences [first, end). Only the last sequence can be short, and no shuffle moves that one.
INDEXING int rows_between(Job job, int first, int end) {
  return (end - 1 - first) * job.length + lesser(job.length, job.rows - (end - 1) * job.length);
}

// The start in the history of the step that a move reads or writes at `time`, or -1 if that is outside the sequence.
INDEXING int ring_row(Job job, Move move, int time) {
  const int when = time - move.delay;
  if (job.fresh && (when < 0 || when >= job.length)) return -1;
  return move.ring + (job.clock + when + move.depth) % move.depth * move.width;
}
