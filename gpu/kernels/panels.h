// Dense and windowed folds over many samples. A thread keeps `tile` channels of one place by four columns in registers.
// Its work-group has the same channels, so their weights pass through local memory as a panel of [link][channel].
// `split` threads share each sum, and their parts are added in a fixed order.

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
    const float4 weights = {four[0], four[1], four[2], four[3]};
    ((LOCAL float4*)panel)[THREAD * (tile / 4) + j] = weights;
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
    const float x[4] = {signals[i].x, signals[i].y, signals[i].z, signals[i].w};
    TIMES(j, WIDE_PANEL / 4) {
      if (4 * j >= tile) continue;
      const float4 four = ((LOCAL const float4*)panel)[(k + i) * (tile / 4) + j];
      const float weights[4] = {four.x, four.y, four.z, four.w};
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
  const Column at = {scratch + place.signals + (size_t)unit * place.slots * place.columns,
                     weights + element_at(job.weights, place.first_unit + unit, 0), tables, place.columns,
                     job.weights.interleave};
  GLOBAL const float* const sources =
      at.slots + (size_t)fold.block.source * place.columns + quad % (place.columns / 4) * 4;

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

  // Four channels at a time go through local memory, and each thread ends a few of their columns.
  for (int j = 0; j < tile / 4; ++j) {
    TIMES(i, WIDE_PANEL) {
      const float4 four = {sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]};
      if (i < tile && i / 4 == j) ((LOCAL float4*)panel)[i % 4 * PANEL_THREADS + THREAD] = four;
    }
    BARRIER();
    for (int i = THREAD; i < 16 * quads; i += PANEL_THREADS) {
      const int channel = GROUP(1) * tile + 4 * j + i / (4 * quads);
      const int element = i % (4 * quads);
      const int own_quad = first_quad + element / 4;
      if (channel >= s.channels || own_quad >= all_quads) continue;
      LOCAL const float* const parts = panel + i / (4 * quads) * 4 * PANEL_THREADS + element;
      float sum = parts[0];
      for (int part = 1; part < split; ++part) sum = fold_step(kind, sum, parts[part * 4 * quads]);
      Column one = at;
      one.slots += own_quad % (place.columns / 4) * 4 + element % 4;
      end_target(one, fold, own_quad / (place.columns / 4) * s.channels + channel,
                 fold_end(kind, sum) + bias_of(at, fold, channel));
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
