// The tile product, on which dense layers, convolutions and their gradients stand:
//
//   sums[i][j] += sum_k left[i][k] * right[j][k]
//
// 32 threads compute one warp tile. They form an 8 x 4 grid, and each keeps `rows` x `columns` sums in registers.
// The product has three bodies, in which a thread owns the same sums: FMAs, bfloat16 on tensor cores, and float32 on
// tensor cores as three TF32 products. Where there are no tensor cores, the FMA body rounds its operands to bfloat16.
//
// Either index of an operand may be the contiguous one. In shared memory a pitch of 4 modulo 8 floats keeps the loads
// of all bodies free of bank conflicts.

#ifndef FASCICLE_KERNELS_TILE_H
#define FASCICLE_KERNELS_TILE_H

#include "gpu/kernels/bf16.h"
#include "gpu/kernels/thread_context.h"

#if !defined(LANES) || TILED || FUSED_LAYERS

// All fields are compile-time constants.
typedef struct {
  int rows;     // of sums in each thread: 2, 4, 6 or 8; 1 in the thin tiles of tiled_steps.h
  int columns;  // 4 or 8; also 2 or 6 if k is contiguous in the right operand
  bool bf16;
} WarpTile;

enum { TILE_K = 16 };  // terms in one step of the product

// How an operand lies in memory. Element [i][k] is at i * pitch + k if `along_k`, and otherwise at k * pitch + i.
typedef struct {
  int pitch;
  bool along_k;
  bool aligned;  // it may be read 16 bytes at a time, up to the next multiple of 4 past a row's end
  int first;     // the warp tile's first i
  int end;       // rows from here on do not exist and read as earlier ones; 0 if no tile reaches so far
  bool paired;   // it is in bfloat16: the terms 2 k and 2 k + 1 share the place of the float k
} OperandLayout;

DEVICE bool on_tensor_cores(WarpTile tile) { return tile.bf16 ? TENSOR_CORES : SPLIT_TF32; }

// The thread's row and column in the 8 x 4 grid. The tensor cores prescribe theirs. In the FMA body, lanes that share
// either operand are neighbours, which halves the cost of a 16-byte load from shared memory.
DEVICE int grid_row(WarpTile tile, int lane) { return on_tensor_cores(tile) ? lane / 4 : lane / 8 * 2 + lane % 2; }
DEVICE int grid_column(WarpTile tile, int lane) { return on_tensor_cores(tile) ? lane % 4 : lane / 2 % 4; }

// Orders eight rows so that the four which half a warp reads at once lie in different banks.
DEVICE int spread_row(int row) { return row % 4 * 2 + row / 4; }

DEVICE int vector_width(int count) { return count % 4 == 0 ? 4 : count % 2 == 0 ? 2 : 1; }

// The n-th of the `count` rows of an operand that belong to a row of the grid. They are `spread` 8 apart, or else come
// in runs of neighbours.
DEVICE int operand_row(bool spread, int count, int row, int n) {
  const int width = vector_width(count);
  return spread ? spread_row(row) + 8 * n : n / width * 8 * width + row * width + n % width;
}

// Fused layers pack the results of neighbouring rows into one word. Their left operand is in global memory, where bank
// conflicts cannot occur.
DEVICE bool spreads_left(bool along_k) { return along_k && !FUSED_LAYERS; }
DEVICE int left_jump(WarpTile tile, bool along_k) { return spreads_left(along_k) ? 8 : 8 * vector_width(tile.rows); }

// Where in the warp tile a thread's sums[i * tile.columns + j] belongs.
DEVICE int tile_row(WarpTile tile, bool left_along_k, int lane, int i) {
  return operand_row(spreads_left(left_along_k), tile.rows, grid_row(tile, lane), i);
}
DEVICE int tile_column(WarpTile tile, bool right_along_k, int lane, int j) {
  const int column = grid_column(tile, lane);
  const int half_columns = tile.columns / 2;
  return right_along_k ? spread_row(2 * column + j / half_columns) + 8 * (j % half_columns) : column * tile.columns + j;
}

// OpenCL C has no pointer to any address space, so these functions are written once for each operand.
#define DEFINE_FLOAT_LOADER(name, Pointer, SPACE)            \
  DEVICE void name(Pointer from, int width, float* values) { \
    if (width == 4) {                                        \
      from_float4(*(SPACE const float4*)from, values);       \
    } else if (width == 2) {                                 \
      const float2 pair = *(SPACE const float2*)from;        \
      values[0] = pair.x;                                    \
      values[1] = pair.y;                                    \
    } else {                                                 \
      values[0] = *from;                                     \
    }                                                        \
  }

// values[4 * n + c] = operand[first + n-th row][k + c] for n < count and c < run, or 0 from c = `valid` on. The rows
// come in runs of neighbours that are `jump` apart. If k is contiguous, a run has jump / 8 rows.
#define DEFINE_FRAGMENT_LOADER(name, Pointer, load)                                                                  \
  DEVICE void name(Pointer operand, OperandLayout layout, int first, int count, int jump, int k, int run, int valid, \
                   float* values) {                                                                                  \
    const int each = layout.paired ? 2 : 1; /* terms in a float */                                                   \
    const int floats = (run + each - 1) / each;                                                                      \
    const int from = (int)((unsigned)k / each);                                                                      \
    const int together = layout.along_k ? jump / 8 : vector_width(count);                                            \
    const int width = !layout.aligned ? 1 : layout.along_k ? floats : together;                                      \
    FOR_UNROLLED(n, count) {                                                                                         \
      FOR_UNROLLED(c, floats) {                                                                                      \
        if ((layout.along_k ? c : n) % width != 0) continue;                                                         \
        int i = layout.first + first + n / together * jump + n % together;                                           \
        if (layout.end > 0) i = imin(i, layout.along_k ? layout.end - 1 : (layout.end - 1) / width * width);         \
        float loaded[4] = {0, 0, 0, 0};                                                                              \
        /* With a 32-bit offset, NVRTC computes each address anew and does not add a constant to the first. */       \
        const size_t line = layout.along_k ? i : from + c;                                                           \
        if (c * each < valid) load(operand + line * layout.pitch + (layout.along_k ? from + c : i), width, loaded);  \
        FOR_UNROLLED(e, width) {                                                                                     \
          FOR_UNROLLED(part, imin(each, run)) {                                                                      \
            const int term = (layout.along_k ? c + e : c) * each + part;                                             \
            const float value = layout.paired ? half_of(loaded[e], run == 1 ? k % 2 : part) : loaded[e];             \
            values[4 * (layout.along_k ? n : n + e) + term] = term < valid ? value : 0.0F;                           \
          }                                                                                                          \
        }                                                                                                            \
      }                                                                                                              \
    }                                                                                                                \
  }

// The right operand is always in shared memory. A fused kernel may stream its weights from global memory as the left
// one, in float32 or from a rounded copy.
typedef SHARED const float* RightPointer;
DEFINE_FLOAT_LOADER(load_right_vector, RightPointer, SHARED)
#if STREAMS_BF16
typedef GLOBAL const unsigned short* LeftPointer;
#define load_left_vector load_bf16
#define PRODUCT_WEIGHTS(ctx) (ctx)->rounded_weights
#elif STREAMS_WEIGHTS
typedef GLOBAL const float* LeftPointer;
DEFINE_FLOAT_LOADER(load_cached_vector, LeftPointer, GLOBAL)
DEVICE void load_left_vector(LeftPointer from, int width, float* values) {
  if (READS_WEIGHTS_ONCE && width == 4) from_float4(load_once((GLOBAL const float4*)from), values);
  if (!READS_WEIGHTS_ONCE || width != 4) load_cached_vector(from, width, values);
}
#else
typedef RightPointer LeftPointer;
#define load_left_vector load_right_vector
#endif
#if !STREAMS_BF16
#define PRODUCT_WEIGHTS(ctx) (ctx)->col.weights
#endif
DEFINE_FRAGMENT_LOADER(load_left, LeftPointer, load_left_vector)
DEFINE_FRAGMENT_LOADER(load_right, RightPointer, load_right_vector)

typedef struct {
  LeftPointer left;
  OperandLayout left_layout;
  RightPointer right;
  OperandLayout right_layout;
} TileOperands;

DEVICE float as_operand(WarpTile tile, float value) { return tile.bf16 ? round_to_bf16(value) : value; }

// Adds the terms k to k + count - 1, at most four, in that order.
DEVICE void multiply_by_fma(WarpTile tile, TileOperands in, int lane, int k, int count, float* sums) {
  float left[4 * 8];
  load_left(in.left, in.left_layout, tile_row(tile, in.left_layout.along_k, lane, 0), tile.rows,
            left_jump(tile, in.left_layout.along_k), k, 4, count, left);
  FOR_UNROLLED(i, 4 * tile.rows) left[i] = as_operand(tile, left[i]);
  // The right operand comes a column or a term at a time, whichever is one load, to spare registers.
  const bool along_k = in.right_layout.along_k;
  FOR_UNROLLED(part, along_k ? tile.columns : count) {
    float right[4 * 8];
    load_right(in.right, in.right_layout, tile_column(tile, along_k, lane, along_k ? part : 0),
               along_k ? 1 : tile.columns, along_k ? 8 : 4, along_k ? k : k + part, along_k ? 4 : 1,
               along_k ? count : 1, right);
    FOR_UNROLLED(n, along_k ? count : tile.columns) {
      const float factor = as_operand(tile, right[along_k ? n : 4 * n]);
      FOR_UNROLLED(i, tile.rows)
        sums[i * tile.columns + (along_k ? part : n)] += left[4 * i + (along_k ? n : part)] * factor;
    }
  }
}

#if TENSOR_CORES

// In one step on the tensor cores, a thread supplies four terms of its rows of both operands: its fragments. The order
// of the terms does not matter to the instruction, so the four are neighbours where that saves loads.
DEVICE int fragment_run(TileOperands in) { return STREAMS_WEIGHTS || in.right_layout.paired ? 4 : 2; }

#define EACH_FRAGMENT_RUN(part, first, valid)                                                                         \
  FOR_UNROLLED(part, 4 / fragment_run(in))                                                                            \
    for (int first = 8 * part + fragment_run(in) * (lane % 4), valid = count == TILE_K ? 4 : count - first, once = 1; \
         once; once = 0)

DEVICE void load_left_fragment(WarpTile tile, TileOperands in, int lane, int k, int count, float* left) {
  const bool along_k = in.left_layout.along_k;
  EACH_FRAGMENT_RUN(part, first, valid) {
    load_left(in.left, in.left_layout, tile_row(tile, along_k, lane, 0), tile.rows, left_jump(tile, along_k), k + first,
              fragment_run(in), valid, left + 2 * part);
  }
}

// Values that are in bfloat16 already are only put together again, which costs no instruction.
DEVICE unsigned bf16_register(bool is_rounded, const float* two) {
  return is_rounded ? (unsigned)float_as_bits(two[0]) >> 16 | (unsigned)float_as_bits(two[1])
                    : pack_bf16(two[0], two[1]);
}

// The sums are those of two rows and two columns of a thread: upper[0], upper[apart], lower[0] and lower[apart].
DEVICE void add_packed_product(const unsigned* a, const unsigned* b, float* upper, float* lower, int apart) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(upper[0]), "+f"(upper[apart]), "+f"(lower[0]), "+f"(lower[apart])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

DEVICE void add_bf16_product(TileOperands in, const float* a, const float* b, float* upper, float* lower, int apart) {
  const bool rounded = in.left_layout.paired || STREAMS_BF16 || FUSED_LAYERS;
  const unsigned left[4] = {bf16_register(rounded, a), bf16_register(rounded, a + 4), bf16_register(rounded, a + 2),
                            bf16_register(rounded, a + 6)};
  const unsigned right[2] = {bf16_register(in.right_layout.paired, b), bf16_register(in.right_layout.paired, b + 2)};
  add_packed_product(left, right, upper, lower, apart);
}

#if SPLIT_TF32

// The high part of a float is the nearest finite TF32 number, and the low part is the rest. So an infinity is in the
// low part alone, and gives an infinity as in float32, unless a factor above 4,096 overflows the other parts too.
DEVICE unsigned tf32_part(float value, bool high) {
  float bounded;
  unsigned rounded;
  asm("min.xorsign.abs.f32 %0, %1, 0f7F7FE000;" : "=f"(bounded) : "f"(value));
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(bounded));
  return high ? rounded : (unsigned)float_as_bits(value - bits_as_float((int)rounded));
}

// A product in float32's accuracy, as low * high + high * low + high * high (Ootomo and Yokota, 2022). An instruction
// takes half of the fragments' terms. The tensor cores round their sums towards zero, so they start from zero, and the
// long sum is left to ordinary additions.
DEVICE void add_split_product(int halves, const float* a, const float* b, float* upper, float* lower, int apart) {
  float sums[4] = {0, 0, 0, 0};
  FOR_UNROLLED(product, 3) {
    FOR_UNROLLED(n, halves) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "r"(tf32_part(a[2 * n], product != 0)), "r"(tf32_part(a[2 * n + 4], product != 0)),
            "r"(tf32_part(a[2 * n + 1], product != 0)), "r"(tf32_part(a[2 * n + 5], product != 0)),
            "r"(tf32_part(b[2 * n], product != 1)), "r"(tf32_part(b[2 * n + 1], product != 1)));
    }
  }
  upper[0] += sums[0];
  upper[apart] += sums[1];
  lower[0] += sums[2];
  lower[apart] += sums[3];
}

#endif

// Adds `count` terms from k on, at most TILE_K, whose left fragment is loaded.
DEVICE void multiply_fragment(WarpTile tile, TileOperands in, int lane, int k, int count, const float* left,
                              float* sums) {
  const int half_columns = tile.columns / 2;
  float right[4 * 4];
  EACH_FRAGMENT_RUN(part, first, valid) {
    load_right(in.right, in.right_layout, operand_row(in.right_layout.along_k, half_columns, lane / 4, 0), half_columns,
               8, k + first, fragment_run(in), valid, right + 2 * part);
  }
  // In TF32, both halves of the terms at once need fewer additions, but more registers than large tiles can spare.
  const int halves = tile.bf16 || count <= (fragment_run(in) == 2 ? 8 : 2) ? 1 : 2;
  const int at_once = TILED ? halves : 1;
  FOR_UNROLLED(part, halves / at_once) {
    FOR_UNROLLED(pair, tile.rows / 2) {
      FOR_UNROLLED(j, half_columns) {
        const float* const a = left + 8 * pair + 2 * part;
        const float* const b = right + 4 * j + 2 * part;
        float* const upper = sums + 2 * pair * tile.columns + j;
        if (tile.bf16) add_bf16_product(in, a, b, upper, upper + tile.columns, half_columns);
#if SPLIT_TF32
        if (!tile.bf16) add_split_product(at_once, a, b, upper, upper + tile.columns, half_columns);
#endif
      }
    }
  }
}

#endif

// Adds `count` terms from k on, at most TILE_K. All 32 threads of the warp must call it.
DEVICE void multiply_step(WarpTile tile, TileOperands in, int lane, int k, int count, float* sums) {
#if TENSOR_CORES
  if (on_tensor_cores(tile)) {
    float left[4 * 8];
    load_left_fragment(tile, in, lane, k, count, left);
    return multiply_fragment(tile, in, lane, k, count, left, sums);
  }
#endif
  UNROLL_ON_GPU for (int done = 0; done + 4 <= count; done += 4) multiply_by_fma(tile, in, lane, k + done, 4, sums);
  if (count % 4 != 0) multiply_by_fma(tile, in, lane, k + count / 4 * 4, count % 4, sums);
}

#endif
#endif
