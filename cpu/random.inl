// Random numbers, a vector at a time.

/// Sixteen blocks of Philox from this counter on, as [word][block].
HWY_INLINE void draw_uniform(Philox counter, unsigned key_low, unsigned key_high, float* uniform) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  // Left to itself the compiler multiplies 64 bits, at a fifth of the speed. Here a word is the low half of a lane.
  const hn::ScalableTag<std::uint64_t> wide;
  const hn::ScalableTag<std::uint32_t> narrow;
  const hn::Rebind<std::uint32_t, decltype(wide)> half;
  const hn::Rebind<std::int32_t, decltype(wide)> half_signed;
  const hn::Rebind<float, decltype(wide)> half_floats;
  UNROLL_FULLY for (int first = 0; first < 16; first += lanes / 2) {
    hn::Vec<decltype(wide)> w[4] = {hn::Iota(wide, counter.word[0] + first), hn::Set(wide, counter.word[1]),
                                    hn::Set(wide, counter.word[2]), hn::Set(wide, counter.word[3])};
    UNROLL_FULLY for (unsigned round = 0; round < PHILOX_ROUNDS; ++round) {
      const auto early = hn::MulEven(hn::BitCast(narrow, w[0]), hn::Set(narrow, PHILOX_EARLY));
      const auto late = hn::MulEven(hn::BitCast(narrow, w[2]), hn::Set(narrow, PHILOX_LATE));
      w[0] = hn::ShiftRight<32>(late) ^ w[1] ^ hn::Set(wide, key_low + round * PHILOX_LOW_STEP);
      w[2] = hn::ShiftRight<32>(early) ^ w[3] ^ hn::Set(wide, key_high + round * PHILOX_HIGH_STEP);
      w[1] = late;
      w[3] = early;
    }
    UNROLL_FULLY for (std::ptrdiff_t word = 0; word < 4; ++word) {
      const auto top = hn::BitCast(half_signed, hn::ShiftRight<8>(hn::TruncateTo(half, w[word])));
      hn::StoreU(hn::ConvertTo(half_floats, top) * hn::Set(half_floats, unit_interval(256)), half_floats,
                 uniform + 16 * word + first);
    }
  }
#else
  for (int counter_index = 0; counter_index < 16; ++counter_index, ++counter.word[0]) {
    const Philox words = philox(counter, key_low, key_high);
    for (int word = 0; word < 4; ++word) uniform[16 * word + counter_index] = unit_interval(words.word[word]);
  }
#endif
}

/// The noise of a rule over one tile, whose vectors it takes in their order.
class Noise {
 public:
  Noise(const RuleArgs& rule_args, int wants, int packet, int time, int first)
      : rule_args_(rule_args), time_(time), first_(first), wants_(wants) {
    for (int lane = 0; lane < rule_args.layout.interleave; ++lane) {
      instances_[lane] = std::min(packet * rule_args.layout.interleave + lane, rule_args.layout.instances - 1);
    }
    for (int lane = 0; lane < lanes; ++lane)
      mirrored_[lane] = mirrors(rule_args, wants, instances_[lane % rule_args.layout.interleave]) != 0;
  }

  /// For the vector that begins so many floats into the tile's part.
  HWY_NOINLINE void draw(std::ptrdiff_t offset, float (&to)[2][lanes]) {
    const int interleave = rule_args_.layout.interleave;
    const auto step = static_cast<int>(interleave > 1 ? offset / lanes : offset);
    for (int lane = 0; step % 16 == 0 && lane < interleave; ++lane) {
      draw_uniform(rule_counter(rule_args_, wants_, instances_[lane], time_, first_ + step), rule_args_.seed_low,
                   rule_args_.seed_high, uniform_[lane]);
    }
    for (int lane = 0; lane < lanes; ++lane) {
      const float* const words = (interleave > 1 ? uniform_[lane] : uniform_[0] + lane) + step % 16;
      to[0][lane] = words[0];
      to[1][lane] = mirrored_[lane] ? half_turned(words[16]) : words[16];
    }
  }

 private:
  const RuleArgs& rule_args_;
  int time_;
  int first_;
  int wants_;
  int instances_[lanes]{};
  bool mirrored_[lanes]{};
  float uniform_[lanes][64]{};
};
