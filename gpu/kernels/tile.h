// The tile product, on which dense layers, convolutions and their gradients stand:
//
//   sums[i][j] += sum_k left[i][k] * right[j][k]
//
// 32 threads compute one warp tile. They form an 8 x 4 grid, and each keeps `rows` x `columns` sums in registers.
// The product has three bodies, in which a thread owns the same sums: float32 FMAs, bfloat16 on tensor cores, and the
// FMA body with its operands rounded to bfloat16, which stands in for the tensor cores on devices that have none.
//
// The operands are float32. Either index may be the contiguous one. In shared memory a pitch of 4 modulo 8 floats keeps
// the loads of all bodies free of bank conflicts.

#ifndef FASCICLE_KERNELS_TILE_H
#define FASCICLE_KERNELS_TILE_H

#include "gpu/kernels/thread_context.h"

#if !defined(LANES) || TILED

// All fields are compile-time constants.
typedef struct {
  int rows;     // of sums in each thread: 2, 4, 6 or 8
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
} OperandLayout;

// The thread's row and column in the 8 x 4 grid. The tensor cores prescribe theirs. In the FMA body, lanes that share
// either operand are neighbours, which halves the cost of a 16-byte load from shared memory.
DEVICE int grid_row(WarpTile tile, int lane) { return tile.bf16 && TENSOR_CORES ? lane / 4 : lane / 8 * 2 + lane % 2; }
DEVICE int grid_column(WarpTile tile, int lane) { return tile.bf16 && TENSOR_CORES ? lane % 4 : lane / 2 % 4; }

// Orders eight rows so that the four which half a warp reads at once lie in different banks.
DEVICE int spread_row(int row) { return row % 4 * 2 + row / 4; }

DEVICE int vector_width(int count) { return count % 4 == 0 ? 4 : count % 2 == 0 ? 2 : 1; }

// The n-th of the `count` rows of an operand that belong to a row of the grid.
DEVICE int operand_row(bool along_k, int count, int row, int n) {
  const int width = vector_width(count);
  return along_k ? spread_row(row) + 8 * n : n / width * 8 * width + row * width + n % width;
}

// Where in the warp tile a thread's sums[i * tile.columns + j] belongs.
DEVICE int tile_row(WarpTile tile, bool left_along_k, int lane, int i) {
  return operand_row(left_along_k, tile.rows, grid_row(tile, lane), i);
}
DEVICE int tile_column(WarpTile tile, bool right_along_k, int lane, int j) {
  const int column = grid_column(tile, lane);
  const int half_columns = tile.columns / 2;
  return right_along_k ? spread_row(2 * column + j / half_columns) + 8 * (j % half_columns) : column * tile.columns + j;
}

// To the nearest bfloat16, ties to even.
DEVICE float round_to_bf16(float value) {
  const unsigned bits = (unsigned)float_as_bits(value);
  return value != value ? value : bits_as_float((int)((bits + 0x7FFFU + (bits >> 16 & 1U)) & 0xFFFF0000U));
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
// are 8 apart if k is contiguous, and otherwise come in vectors that are `jump` apart.
#define DEFINE_FRAGMENT_LOADER(name, Pointer, load)                                                                  \
  DEVICE void name(Pointer operand, OperandLayout layout, int first, int count, int jump, int k, int run, int valid, \
                   float* values) {                                                                                  \
    const int vector = layout.along_k ? run : vector_width(count);                                                   \
    const int width = layout.aligned ? vector : 1;                                                                   \
    FOR_UNROLLED(n, count) {                                                                                         \
      FOR_UNROLLED(c, run) {                                                                                         \
        if ((layout.along_k ? c : n) % width != 0) continue;                                                         \
        int i = layout.first + first + (layout.along_k ? 8 * n : n / vector * jump + n % vector);                    \
        if (layout.end > 0) i = imin(i, layout.along_k ? layout.end - 1 : (layout.end - 1) / width * width);         \
        float loaded[4] = {0, 0, 0, 0};                                                                              \
        if (c < valid)                                                                                               \
          load(operand + (layout.along_k ? i * layout.pitch + k + c : (k + c) * layout.pitch + i), width, loaded);   \
        FOR_UNROLLED(e, width) {                                                                                     \
          if (layout.along_k) values[4 * n + c + e] = c + e < valid ? loaded[e] : 0.0F;                              \
          if (!layout.along_k) values[4 * (n + e) + c] = loaded[e];                                                  \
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
#elif STREAMS_WEIGHTS
typedef GLOBAL const float* LeftPointer;
DEFINE_FLOAT_LOADER(load_left_vector, LeftPointer, GLOBAL)
#else
typedef RightPointer LeftPointer;
#define load_left_vector load_right_vector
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
            8 * vector_width(tile.rows), k, 4, count, left);
  FOR_UNROLLED(i, 4 * tile.rows) left[i] = as_operand(tile, left[i]);
  // The right operand comes a column or a term at a time, whichever is one load, to spare registers.
  const bool along_k = in.right_layout.along_k;
  FOR_UNROLLED(part, along_k ? tile.columns : count) {
    float right[4 * 8];
    load_right(in.right, in.right_layout, tile_column(tile, along_k, lane, along_k ? part : 0),
               along_k ? 1 : tile.columns, 4, along_k ? k : k + part, along_k ? 4 : 1, along_k ? count : 1, right);
    FOR_UNROLLED(n, along_k ? count : tile.columns) {
      const float factor = as_operand(tile, right[along_k ? n : 4 * n]);
      FOR_UNROLLED(i, tile.rows)
        sums[i * tile.columns + (along_k ? part : n)] += left[4 * i + (along_k ? n : part)] * factor;
    }
  }
}

#if TENSOR_CORES

// Adds `count` terms from k on, at most 16. A thread supplies four terms of its rows of both operands. The order of the
// terms does not matter to the instruction, so a thread that reads global memory takes four that are neighbours.
DEVICE void multiply_by_mma(WarpTile tile, TileOperands in, int lane, int k, int count, float* sums) {
  const int half_columns = tile.columns / 2;
  const int run = STREAMS_WEIGHTS ? 4 : 2;
  float left[4 * 8];
  float right[4 * 4];
  FOR_UNROLLED(part, 4 / run) {
    const int first = 8 * part + run * (lane % 4);
    const int valid = count == TILE_K ? run : count - first;
    load_left(in.left, in.left_layout, operand_row(in.left_layout.along_k, tile.rows, lane / 4, 0), tile.rows,
              8 * vector_width(tile.rows), k + first, run, valid, left + 2 * part);
    load_right(in.right, in.right_layout, operand_row(in.right_layout.along_k, half_columns, lane / 4, 0), half_columns,
               0, k + first, run, valid, right + 2 * part);
  }
  FOR_UNROLLED(pair, tile.rows / 2) {
    const float* const a = left + 8 * pair;
    float* const upper = sums + 2 * pair * tile.columns;
    float* const lower = upper + tile.columns;
    FOR_UNROLLED(j, half_columns) {
      const float* const b = right + 4 * j;
      asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+f"(upper[j]), "+f"(upper[half_columns + j]), "+f"(lower[j]), "+f"(lower[half_columns + j])
          : "r"(pack_bf16(a[0], a[1])), "r"(pack_bf16(a[4], a[5])), "r"(pack_bf16(a[2], a[3])),
            "r"(pack_bf16(a[6], a[7])), "r"(pack_bf16(b[0], b[1])), "r"(pack_bf16(b[2], b[3])));
    }
  }
}

#endif

// Adds `count` terms from k on, at most TILE_K. All 32 threads of the warp must call it.
DEVICE void multiply_step(WarpTile tile, TileOperands in, int lane, int k, int count, float* sums) {
#if TENSOR_CORES
  if (tile.bf16) return multiply_by_mma(tile, in, lane, k, count, sums);
#endif
  UNROLL_ON_GPU for (int done = 0; done + 4 <= count; done += 4) multiply_by_fma(tile, in, lane, k + done, 4, sums);
  if (count % 4 != 0) multiply_by_fma(tile, in, lane, k + count / 4 * 4, count % 4, sums);
}

#endif
#endif
