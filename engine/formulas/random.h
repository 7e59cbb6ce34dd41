// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): random numbers as a pure function of a key and a counter.

typedef struct {
  unsigned word[4];
} Philox;

INDEXING Philox philox(Philox counter, unsigned key_low, unsigned key_high) {
  UNROLL_ALWAYS for (int round = 0; round < 10; ++round) {
    const Philox mixed = {
        {high_product(0xCD9E8D57U, counter.word[2]) ^ counter.word[1] ^ key_low, 0xCD9E8D57U * counter.word[2],
         high_product(0xD2511F53U, counter.word[0]) ^ counter.word[3] ^ key_high, 0xD2511F53U * counter.word[0]}};
    counter = mixed;
    key_low += 0x9E3779B9U;
    key_high += 0xBB67AE85U;
  }
  return counter;
}

// Each use of a seed has its own stream.
enum {
  STREAM_WEIGHTS,
  STREAM_RULES,
  STREAM_ORDER,
  STREAM_POSITIONS,
  STREAM_VELOCITIES,
  STREAM_CENTRES,
  STREAM_FAULTS,
  STREAM_GIBBS
};

INDEXING Philox draw(unsigned seed_low, unsigned seed_high, int stream, int instance, int time, int index) {
  const Philox counter = {{(unsigned)index, (unsigned)time, (unsigned)instance, (unsigned)stream}};
  return philox(counter, seed_low, seed_high);
}

// In [0, 1).
INDEXING float unit_interval(unsigned word) { return (float)(word >> 8U) * (1.0F / 16777216); }

// The numbers for a sample's MOVE_DRAW. Its i-th slot has word i / 16 % 4 of block i / 64 * 16 + i % 16, so that a
// vector of blocks gives vectors of neighbours.
INDEXING Philox gibbs_block(Job job, Move move, int instance, int epoch, int row, int block) {
  return draw(job.seed_low, job.seed_high, STREAM_GIBBS + (epoch << 8), instance, row, move.delay + block);
}
