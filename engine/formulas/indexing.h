// Where things lie. Shared by the host and the kernels.

#ifndef FASCICLE_FORMULAS_INDEXING_H
#define FASCICLE_FORMULAS_INDEXING_H

#include "engine/formulas/dialect.h"
#include "engine/formulas/steps.h"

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

INDEXING int greater(int a, int b) { return a < b ? b : a; }

INDEXING bool is_dense(Block block) { return block.links < 0 && block.window < 0; }

// Whether a fold's term is the lesser of weight and signal, as with Combine::min, and not their product.
INDEXING bool combines_by_min(int fold) { return fold >= FOLD_CLIPS; }

// How a fold reduces its terms.
INDEXING int gather_of(int fold) { return fold % FOLD_CLIPS; }

// Whether a fold finds a place among all its sources: a winner or a defuzzifier.
INDEXING bool finds_place(int fold) {
  return fold == POOL_WINNER || fold == POOL_CENTROID || fold == POOL_BISECTOR || fold == POOL_SOM ||
         fold == POOL_MOM || fold == POOL_LOM;
}

// Whether a fold is a self-organising map's neighbourhood function.
INDEXING bool is_neighbourhood(int fold) { return fold == POOL_NEAR || fold == POOL_NEAR_GAUSSIAN; }

// Whether a move reads or writes a ring buffer of the history.
INDEXING bool uses_ring(Move move) { return move.kind == MOVE_RECALL || move.kind == MOVE_REMEMBER; }

// Along one axis, the taps that link a target to a source: from `tap` up to `end`.
typedef struct {
  int tap;
  int end;
  int tap_step;
  int source;  // under the first of them
  int source_step;
} Reach;

INDEXING Reach reach_of(int place, int size, int stride, int padding, int sources, int reversed) {
  if (reversed) {
    const int source = lesser((place + padding) / stride, sources - 1);
    const Reach back = {place + padding - source * stride, lesser(size, place + padding + 1), stride, source, -1};
    return back;
  }
  const int first = place * stride - padding;
  const Reach ahead = {greater(0, -first), lesser(size, sources - first), 1, greater(first, 0), 1};
  return ahead;
}

INDEXING Reach reach_down(Sliding s, int row) {
  return reach_of(row, s.height, s.stride_down, s.padding_down, s.source_rows, s.reversed);
}

INDEXING Reach reach_across(Sliding s, int column) {
  return reach_of(column, s.width, s.stride_across, s.padding_across, s.source_columns, s.reversed);
}

// The place among the sources that one tap links to a target's, or -1.
INDEXING int source_place(Sliding s, int row, int column, int down, int across) {
  int y = s.reversed ? row + s.padding_down - down : row * s.stride_down - s.padding_down + down;
  int x = s.reversed ? column + s.padding_across - across : column * s.stride_across - s.padding_across + across;
  if (s.reversed && (s.stride_down | s.stride_across) != 1) {
    if (y % s.stride_down != 0 || x % s.stride_across != 0) return -1;
    y /= s.stride_down;
    x /= s.stride_across;
  }
  return y < 0 || x < 0 || y >= s.source_rows || x >= s.source_columns ? -1 : y * s.source_columns + x;
}

// Where a row of patches lies: its image's first float, and its corner there, which may be in the padding.
typedef struct {
  size_t image;
  int top;
  int left;  // in floats
} Patch;

INDEXING Patch patch_at(Patching p, int instance, int row) {
  const Sliding s = p.window;
  const int places = s.rows * s.columns;
  const size_t image = (size_t)instance * (p.own_rows / places) + row / places;
  const Patch patch = {image * s.source_rows * s.source_columns * s.source_channels,
                       row % places / s.columns * s.stride_down - s.padding_down,
                       (row % s.columns * s.stride_across - s.padding_across) * s.source_channels};
  return patch;
}

// Of a patch's value in its image, or -1 for a 0.
INDEXING int patch_cell(Patching p, Patch patch, int column) {
  const Sliding s = p.window;
  const int run = s.width * s.source_channels;
  const int pitch = s.source_columns * s.source_channels;
  const int y = patch.top + column / run;
  const int x = patch.left + column % run;
  if (y >= 0 && y < s.source_rows && x >= 0 && x < pitch) return y * pitch + x;
  if (!p.repeats_edges) return -1;
  const int channel = column % s.source_channels;
  return greater(0, lesser(y, s.source_rows - 1)) * pitch +
         greater(channel, lesser(x, pitch - s.source_channels + channel));
}

// The share of the training that is left at the update that has this sequence, to the move's `exponent`.
INDEXING float training_left(Job job, Move move, int sequence, float clock, float fall) {
  const float left = 1 - fall * (clock + (float)(sequence - sequence % job.batch) / (float)job.rows);
  float power = left < 0 ? 0 : 1;
  for (int i = 0; i < move.exponent; ++i) power *= left;
  return power;
}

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

// What another loss adds to an instance's place in its group, in halves.
INDEXING int halves_behind(float own, float other) {
  if (own != own) return other != other ? 1 : 2;
  return other < own ? 2 : other == own ? 1 : 0;
}

// In a Map's other population, from an element of the member in this lane of its tile to that of the next member.
INDEXING size_t member_step(Map map, int lane) {
  return lane + 1 < map.interleave ? 1 : (size_t)(map.layout.length - 1) * map.interleave + 1;
}

#endif
