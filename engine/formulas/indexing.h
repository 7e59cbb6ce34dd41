// Index arithmetic that the host and the kernels share: layouts of weights, windows, image patches and the history.

#ifndef FASCICLE_FORMULAS_INDEXING_H
#define FASCICLE_FORMULAS_INDEXING_H

#include "engine/formulas/dialect.h"
#include "engine/formulas/steps.h"

// Vectors are stored as [packet][position][instance in the packet].
INDEXING size_t element_at(Layout layout, int instance, int position) {
  const size_t packet = layout.broadcast ? 0 : instance / layout.interleave;
  return (packet * layout.length + position) * layout.interleave + instance % layout.interleave;
}

INDEXING int packet_count(Layout layout) { return (layout.instances + layout.interleave - 1) / layout.interleave; }

INDEXING size_t element_count(Layout layout) {
  return (size_t)(layout.broadcast ? 1 : packet_count(layout)) * layout.length * layout.interleave;
}

// The floats in a row of per-instance scalars, padded to whole SIMD vectors and warps.
INDEXING int scalar_stride(int instances) { return (instances + 31) / 32 * 32; }

// Whether a dense block's weights are stored as a row for each target. Otherwise there is a row for each source.
INDEXING bool is_target_major(LinkBlock links) { return links.source_stride == 1 && links.sources >= links.targets; }

INDEXING int imin(int a, int b) { return a < b ? a : b; }

INDEXING int imax(int a, int b) { return a < b ? b : a; }

INDEXING bool is_dense(LinkBlock links) { return links.source_index < 0 && links.window < 0; }

// Whether a contraction's term is min(weight, activation), as with Combine::min, and not their product.
INDEXING bool combines_by_min(int op) { return op >= COMBINE_MIN; }

// Returns the CONTRACT_ or POOL_ value of an op, without COMBINE_MIN.
INDEXING int reduction_of(int op) { return op % COMBINE_MIN; }

// Whether the op gives an index among all its sources, as a winner or a defuzzifier does.
INDEXING bool finds_index(int op) {
  return op == POOL_WINNER || op == POOL_CENTROID || op == POOL_BISECTOR || op == POOL_SOM || op == POOL_MOM ||
         op == POOL_LOM;
}

// Whether a move reads or writes a ring buffer of the history.
INDEXING bool uses_ring(Move move) { return move.kind == MOVE_LOAD_HISTORY || move.kind == MOVE_STORE_HISTORY; }

// Along one axis, the window offsets [offset, end) that link a target pixel to a source inside the grid.
typedef struct {
  int offset;
  int end;
  int offset_step;
  int source;  // the source coordinate at the first offset
  int source_step;
} WindowRange;

INDEXING WindowRange window_range(int pixel, int size, int stride, int padding, int sources, int reversed) {
  if (reversed) {
    const int source = imin((pixel + padding) / stride, sources - 1);
    const WindowRange back = {pixel + padding - source * stride, imin(size, pixel + padding + 1), stride, source, -1};
    return back;
  }
  const int first = pixel * stride - padding;
  const WindowRange ahead = {imax(0, -first), imin(size, sources - first), 1, imax(first, 0), 1};
  return ahead;
}

INDEXING WindowRange window_rows(ConvGeometry s, int row) {
  return window_range(row, s.height, s.stride_down, s.padding_down, s.source_rows, s.reversed);
}

INDEXING WindowRange window_columns(ConvGeometry s, int column) {
  return window_range(column, s.width, s.stride_across, s.padding_across, s.source_columns, s.reversed);
}

// Returns the source pixel that the offset (down, across) links to a target pixel, or -1 if there is none.
INDEXING int source_pixel(ConvGeometry s, int row, int column, int down, int across) {
  int y = s.reversed ? row + s.padding_down - down : row * s.stride_down - s.padding_down + down;
  int x = s.reversed ? column + s.padding_across - across : column * s.stride_across - s.padding_across + across;
  if (s.reversed && (s.stride_down | s.stride_across) != 1) {
    if (y % s.stride_down != 0 || x % s.stride_across != 0) return -1;
    y /= s.stride_down;
    x /= s.stride_across;
  }
  return y < 0 || x < 0 || y >= s.source_rows || x >= s.source_columns ? -1 : y * s.source_columns + x;
}

// Where a patch lies: the index of its image's first float, and its top left corner, which may be in the padding.
typedef struct {
  size_t image;
  int top;
  int left;  // in floats
} Patch;

INDEXING Patch patch_at(PatchGeometry p, int instance, int row) {
  const ConvGeometry s = p.window;
  const int pixels = s.rows * s.columns;
  const size_t image = (size_t)instance * (p.own_rows / pixels) + row / pixels;
  const Patch patch = {image * s.source_rows * s.source_columns * s.source_channels,
                       row % pixels / s.columns * s.stride_down - s.padding_down,
                       (row % s.columns * s.stride_across - s.padding_across) * s.source_channels};
  return patch;
}

// Returns the index in its image of one value of a patch, or -1 if the value is zero padding.
INDEXING int patch_cell(PatchGeometry p, Patch patch, int column) {
  const ConvGeometry s = p.window;
  const int run = s.width * s.source_channels;
  const int pitch = s.source_columns * s.source_channels;
  const int y = patch.top + column / run;
  const int x = patch.left + column % run;
  if (y >= 0 && y < s.source_rows && x >= 0 && x < pitch) return y * pitch + x;
  if (!p.repeats_edges) return -1;
  const int channel = column % s.source_channels;
  return imax(0, imin(y, s.source_rows - 1)) * pitch + imax(channel, imin(x, pitch - s.source_channels + channel));
}

INDEXING int rows_in_table(PassArgs args) { return args.lists ? args.table_rows : args.rows; }

// Whether all instances read the same row of inputs at the same time.
INDEXING bool shares_input_rows(PassArgs args) { return args.own_inputs == 0 && args.lists <= 1; }

// The index of the first entry of an instance's row list.
INDEXING size_t list_start(PassArgs args, int instance) {
  return (size_t)(instance / args.list_span % args.lists) * args.rows;
}

// Returns the fraction of the rows that come before this sequence's mini-batch.
INDEXING float progress_at(PassArgs args, int sequence) {
  return (float)(sequence - sequence % args.minibatch) / (float)args.rows;
}

// Counts the rows of the sequences [first, end). Only the last sequence can be short, and shuffling never moves it.
INDEXING int rows_between(PassArgs args, int first, int end) {
  return (end - 1 - first) * args.sequence_length +
         imin(args.sequence_length, args.rows - (end - 1) * args.sequence_length);
}

// Returns where the row that a move reads or writes at `time` begins in the history. If sequences start from zero, it
// returns -1 for a time outside the sequence.
INDEXING int ring_row(PassArgs args, Move move, int time) {
  const int when = time - move.delay;
  if (args.zero_history && (when < 0 || when >= args.sequence_length)) return -1;
  return move.ring + (args.clock + when + move.ring_length) % move.ring_length * move.width;
}

// Returns where a sequence's values begin in the outputs, for a move that stores or adds by sequence.
INDEXING size_t sequence_output(PassArgs args, Move move, int instance, int sequence) {
  const size_t sequences = args.rows / args.sequence_length;
  return sequences * args.weights.instances * move.others.first + (instance * sequences + sequence) * move.count;
}

// What another loss adds to an instance's rank in its swarm, in halves.
INDEXING int rank_halves_behind(float own, float other) {
  if (own != own) return other != other ? 1 : 2;
  return other < own ? 2 : other == own ? 1 : 0;
}

#endif
