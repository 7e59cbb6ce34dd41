// Random numbers, a vector at a time.

/// Writes 64 uniform numbers as [word][counter]: the 4 words of Philox for 16 counters from this one on.
HWY_INLINE void draw_uniform(Philox counter, unsigned key_low, unsigned key_high, float* uniform) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  // A compiler would use full 64-bit multiplies, at a fifth of the speed. Here each 32-bit word is the low half of a
  // 64-bit lane, which is what the widening multiply takes.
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
