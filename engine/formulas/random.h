// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): random numbers as a pure function of a key and a counter.

#ifndef FASCICLE_FORMULAS_RANDOM_H
#define FASCICLE_FORMULAS_RANDOM_H

#include "engine/formulas/dialect.h"
#include "engine/formulas/steps.h"
#include "engine/formulas/update_rule_list.h"

typedef struct {
  unsigned word[4];
} Philox;

#define PHILOX_ROUNDS 10
#define PHILOX_EARLY 0xD2511F53U
#define PHILOX_LATE 0xCD9E8D57U
#define PHILOX_LOW_STEP 0x9E3779B9U
#define PHILOX_HIGH_STEP 0xBB67AE85U

INDEXING Philox philox(Philox counter, unsigned key_low, unsigned key_high) {
  UNROLL_ALWAYS for (int round = 0; round < PHILOX_ROUNDS; ++round) {
    const Philox mixed = {
        {umul_hi(PHILOX_LATE, counter.word[2]) ^ counter.word[1] ^ key_low, PHILOX_LATE * counter.word[2],
         umul_hi(PHILOX_EARLY, counter.word[0]) ^ counter.word[3] ^ key_high, PHILOX_EARLY * counter.word[0]}};
    counter = mixed;
    key_low += PHILOX_LOW_STEP;
    key_high += PHILOX_HIGH_STEP;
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
  STREAM_STEPS,
  STREAM_CANDIDATES,
  STREAM_DISTORTIONS
};

INDEXING Philox draw(unsigned seed_low, unsigned seed_high, int stream, int instance, int time, int index) {
  const Philox counter = {{(unsigned)index, (unsigned)time, (unsigned)instance, (unsigned)stream}};
  return philox(counter, seed_low, seed_high);
}

// Maps a random word to [0, 1).
INDEXING float unit_interval(unsigned word) { return (float)(word >> 8U) * (1.0F / 16777216); }

// The Philox counter of a sample's draw_code. Element i uses word i / 16 % 4 of counter i / 64 * 16 + i % 16, so that a
// SIMD vector of counters gives the numbers of consecutive elements.
INDEXING Philox draw_counter(Draw how, int instance, int epoch, int row, int counter_index) {
  const Philox counter = {{(unsigned)(how.first_counter + counter_index), (unsigned)row,
                           how.shared ? 0 : (unsigned)instance, STREAM_STEPS + ((unsigned)epoch << 8)}};
  return counter;
}

// The number that a draw_code gives one element.
INDEXING float draw_element(Draw how, unsigned seed_low, unsigned seed_high, int instance, int epoch, int row, int i) {
  const Philox words =
      philox(draw_counter(how, instance, epoch, row, i / 64 * 16 + i % 16), seed_low, seed_high ^ (unsigned)how.salt);
  return unit_interval(i & 32 ? (i & 16 ? words.word[3] : words.word[2]) : i & 16 ? words.word[1] : words.word[0]);
}

// Returns 1 for the second particle of a mirrored (antithetic) pair. It gets the first one's random numbers with
// noise[1] shifted by half a turn, which negates its Gaussian sample.
INDEXING int mirrors(RuleArgs rule_args, int wants, int instance) {
  return wants == WANTS_MIRRORED_NOISE ? instance % rule_args.span % 2 : 0;
}

INDEXING float half_turned(float turns) { return turns < 0.5F ? turns + 0.5F : turns - 0.5F; }

INDEXING Philox rule_counter(RuleArgs rule_args, int wants, int instance, int time, int position) {
  const int number = rule_args.first_instance + instance - mirrors(rule_args, wants, instance);
  const Philox counter = {{(unsigned)position, (unsigned)time, (unsigned)number, STREAM_RULES}};
  return counter;
}

#endif
