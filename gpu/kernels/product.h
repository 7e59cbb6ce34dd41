// Matrix products, for dense blocks over many samples. A work-group owns 64 x 64 of a result, and a thread 4 x 4.

enum { PRODUCT_DEPTH = 16, PRODUCT_PITCH = PRODUCT_TILE + 4 };

// Copies [depth][side] into local memory, zeros beyond the edges. Neighbouring threads read neighbouring floats.
DEVICE void load_panel(LOCAL float* panel, GLOBAL const float* from, int side_step, int sides, int depth_step,
                       int depths) {
  UNROLL_ALWAYS for (int i = 0; i < PRODUCT_DEPTH * PRODUCT_TILE; i += PRODUCT_THREADS) {
    const int side = side_step == 1 ? (i + THREAD) % PRODUCT_TILE : (i + THREAD) / PRODUCT_DEPTH;
    const int k = side_step == 1 ? (i + THREAD) / PRODUCT_TILE : (i + THREAD) % PRODUCT_DEPTH;
    panel[k * PRODUCT_PITCH + side] =
        side < sides && k < depths ? from[(size_t)side * side_step + (size_t)k * depth_step] : 0.0F;
  }
}

// Axis 0 goes over the tiles of all the matrices.
KERNEL(PRODUCT_THREADS, 2) product_kernel(Product p, GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c) {
  LOCAL_ARRAY(a_panel, PRODUCT_DEPTH * PRODUCT_PITCH);
  LOCAL_ARRAY(b_panel, PRODUCT_DEPTH * PRODUCT_PITCH);
  let_next_launch_start();
  const int across = (p.columns + PRODUCT_TILE - 1) / PRODUCT_TILE;
  const int down = (p.rows + PRODUCT_TILE - 1) / PRODUCT_TILE;
  const int top = GROUP(0) % down * PRODUCT_TILE;
  const int left = GROUP(0) / down % across * PRODUCT_TILE;
  const size_t matrix = GROUP(0) / down / across;
  a += p.a.first + matrix * p.a.matrix + (size_t)top * p.a.down;
  b += p.b.first + matrix * p.b.matrix + (size_t)left * p.b.across;
  c += p.c.first + matrix * p.c.matrix;
  const int row = THREAD / 16 * 4;
  const int column = THREAD % 16 * 4;
  wait_for_last_launch();

  float sums[4][4] = {{0}};
  for (int done = 0; done < p.depth; done += PRODUCT_DEPTH) {
    load_panel(a_panel, a + (size_t)done * p.a.across, p.a.down, p.rows - top, p.a.across, p.depth - done);
    load_panel(b_panel, b + (size_t)done * p.b.down, p.b.across, p.columns - left, p.b.down, p.depth - done);
    BARRIER();
    TIMES(k, PRODUCT_DEPTH) {
      const float4 x = *(LOCAL const float4*)(a_panel + k * PRODUCT_PITCH + row);
      const float4 y = *(LOCAL const float4*)(b_panel + k * PRODUCT_PITCH + column);
      const float xs[4] = {x.x, x.y, x.z, x.w};
      const float ys[4] = {y.x, y.y, y.z, y.w};
      TIMES(i, 16) sums[i / 4][i % 4] += xs[i / 4] * ys[i % 4];
    }
    BARRIER();
  }
  TIMES(i, 16) {
    if (top + row + i / 4 >= p.rows || left + column + i % 4 >= p.columns) continue;
    GLOBAL float* const to = c + (size_t)(top + row + i / 4) * p.c.down + (size_t)(left + column + i % 4) * p.c.across;
    *to = (p.adds ? *to : 0.0F) + p.scale * sums[i / 4][i % 4];
  }
}
