// Dense and windowed folds over many samples. A thread keeps `tile` channels of one place by four columns in registers.
// Its work-group has the same channels, so their weights pass through local memory as a panel of [link][channel].
// `split` threads share each sum, and their parts are added in a fixed order.

DEVICE void unpack(float4 four, float* values) {
  values[0] = four.x;
  values[1] = four.y;
  values[2] = four.z;
  values[3] = four.w;
}

DEVICE float4 packed(const float* values) {
  const float4 four = {values[0], values[1], values[2], values[3]};
  return four;
}

DEVICE GLOBAL float4* quad_at(Column at, int slot) { return (GLOBAL float4*)(at.slots + (size_t)slot * at.pitch); }

// As end_target, for four neighbouring columns.
DEVICE void end_quad(Column at, Fold fold, int t, float* sums) {
  float held[4] = {0, 0, 0, 0};
  float slopes[4] = {1, 1, 1, 1};
  if (fold.adds) unpack(*quad_at(at, fold.block.target + t), held);
  if (fold.ending == END_TIMES_SLOPE) unpack(*quad_at(at, fold.slopes + t), slopes);
  TIMES(c, 4) sums[c] = (sums[c] + held[c]) * slopes[c];
  if (fold.ending == END_ACTIVATE) {
    const Function function = function_at(at, fold, t);
    // The values go round through the first place, which keeps them in registers with one copy of the activations.
    _Pragma("unroll 1") for (int c = 0; c < 4; ++c) {
      const Response result = respond(function, sums[0]);
      TIMES(i, 3) {
        sums[i] = sums[i + 1];
        slopes[i] = slopes[i + 1];
      }
      sums[3] = result.y;
      slopes[3] = result.slope;
    }
    if (fold.slopes >= 0) *quad_at(at, fold.slopes + t) = packed(slopes);
  }
  *quad_at(at, fold.block.target + t) = packed(sums);
}

DEVICE void stage_panel(LOCAL float* panel, LOCAL int* taps, Column at, Block block, Sliding s, int tile, int k) {
  const int tap = k / s.source_channels;
  const int channel = k % s.source_channels;
  taps[THREAD] = tap / s.width;
  taps[PANEL_THREADS + THREAD] = tap % s.width;
  taps[2 * PANEL_THREADS + THREAD] = channel;
  const int first = block.weight + tap * s.tap_stride + channel * block.source_stride;
  TIMES(j, WIDE_PANEL / 4) {
    if (4 * j >= tile) continue;
    float four[4];
    TIMES(i, 4)
      four[i] = weight_at(at, first + lesser(GROUP(1) * tile + 4 * j + i, s.channels - 1) * block.target_stride);
    ((LOCAL float4*)panel)[THREAD * (tile / 4) + j] = packed(four);
  }
}

// Takes in four links of the panel, from the k-th on. Their signals are asked for together.
DEVICE void take_links(LOCAL const float* panel, LOCAL const int* taps, GLOBAL const float* sources, int pitch,
                       Sliding s, int row, int column, int k, int end, int fold, int tile, float* sums) {
  float4 signals[4];
  bool linked[4];
  TIMES(i, 4) {
    const int place = k + i < end ? source_place(s, row, column, taps[k + i], taps[PANEL_THREADS + k + i]) : -1;
    linked[i] = place >= 0;
    signals[i] =
        linked[i]
            ? *(GLOBAL const float4*)(sources +
                                      (size_t)(place * s.source_channels + taps[2 * PANEL_THREADS + k + i]) * pitch)
            : ZERO(float4);
  }
  TIMES(i, 4) {
    if (!linked[i]) continue;
    float x[4];
    unpack(signals[i], x);
    TIMES(j, WIDE_PANEL / 4) {
      if (4 * j >= tile) continue;
      float weights[4];
      unpack(((LOCAL const float4*)panel)[(k + i) * (tile / 4) + j], weights);
      TIMES(n, 16) sums[16 * j + n] = fold_step(fold, sums[16 * j + n], fold_term(fold, weights[n / 4], x[n % 4]));
    }
  }
}

// Axis 0 goes over the units and their quads of columns, place after place; axis 1 over the tiles of channels.
DEVICE void run_panels(LOCAL float* panel, LOCAL int* taps, Job job, Place place, Fold fold, Sliding s, int split,
                       int kind, int tile, GLOBAL float* scratch, GLOBAL const int* tables, GLOBAL float* weights) {
  let_next_launch_start();
  const int quads = PANEL_THREADS / split;
  const int all_quads = s.rows * s.columns * (place.columns / 4);
  const int groups = (all_quads + quads - 1) / quads;
  const int unit = GROUP(0) / groups;
  const int first_quad = GROUP(0) % groups * quads;
  const int quad = lesser(first_quad + THREAD % quads, all_quads - 1);
  const int spot = quad / (place.columns / 4);
  const Column at = {
      scratch + place.signals + (size_t)unit * place.slots * place.columns + quad % (place.columns / 4) * 4,
      weights + element_at(job.weights, place.first_unit + unit, 0), tables, place.columns, job.weights.interleave};
  GLOBAL const float* const sources = at.slots + (size_t)fold.block.source * place.columns;

  float sums[4 * WIDE_PANEL];
  TIMES(i, 4 * WIDE_PANEL) sums[i] = fold_start(kind);
  for (int done = 0; done < fold.block.sources; done += PANEL_THREADS) {
    const int count = lesser(fold.block.sources - done, PANEL_THREADS);
    if (THREAD < count) stage_panel(panel, taps, at, fold.block, s, tile, done + THREAD);
    wait_for_last_launch();
    BARRIER();
    for (int k = THREAD / quads * 4; k < count; k += split * 4) {
      take_links(panel, taps, sources, place.columns, s, spot / s.columns, spot % s.columns, k, count, kind, tile,
                 sums);
    }
    BARRIER();
  }

  // Four channels at a time go through local memory, and the threads of a quad share their endings.
  for (int j = 0; j < tile / 4; ++j) {
    TIMES(i, WIDE_PANEL) {
      if (i < tile && i / 4 == j) ((LOCAL float4*)panel)[i % 4 * PANEL_THREADS + THREAD] = packed(sums + 4 * i);
    }
    BARRIER();
    for (int i = THREAD / quads; i < 4; i += split) {
      const int channel = GROUP(1) * tile + 4 * j + i;
      if (channel >= s.channels || first_quad + THREAD % quads >= all_quads) continue;
      float ends[4];
      TIMES(c, 4) ends[c] = fold_start(kind);
      for (int part = 0; part < split; ++part) {
        float more[4];
        unpack(((LOCAL const float4*)panel)[i * PANEL_THREADS + part * quads + THREAD % quads], more);
        TIMES(c, 4) ends[c] = fold_step(kind, ends[c], more[c]);
      }
      const float bias = bias_of(at, fold, channel);
      TIMES(c, 4) ends[c] = fold_end(kind, ends[c]) + bias;
      end_quad(at, fold, spot * s.channels + channel, ends);
    }
    BARRIER();
  }
}

#define PANEL_KERNEL(name, kind, tile)                                                                      \
  KERNEL(PANEL_THREADS, 2) name(Job job, Place place, Fold fold, Sliding sliding, int split, ARRAYS) {      \
    LOCAL_ARRAY(panel, WIDE_PANEL* PANEL_THREADS);                                                          \
    LOCAL_ARRAY(taps, 3 * PANEL_THREADS);                                                                   \
    run_panels(panel, (LOCAL int*)taps, job, place, fold, sliding, split, kind, tile, scratch, tables, v0); \
  }

PANEL_KERNEL(wide_sum_kernel, FOLD_SUM, WIDE_PANEL)
PANEL_KERNEL(narrow_sum_kernel, FOLD_SUM, NARROW_PANEL)
PANEL_KERNEL(wide_max_min_kernel, FOLD_MAX + FOLD_CLIPS, WIDE_PANEL)
PANEL_KERNEL(narrow_fold_kernel, fold.fold, NARROW_PANEL)
