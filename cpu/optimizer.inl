// Rules over one tile. Lanes go across its instances if they are interleaved, and otherwise along the vector.

/// A tile's part of the scalars.
class Scalars {
 public:
  Scalars(const Map& map, const Operands& operands, int tile)
      : used_(map.layout.interleave),
        stride_(map.stride),
        first_(static_cast<float*>(operands.scalars) + std::ptrdiff_t{tile} * used_) {
    for (int row = 0; row < SCALARS; ++row) {
      k[row] = row >= map.scalars ? lit(0) : used_ > 1 ? load(first_ + row * stride_) : lit(first_[row * stride_]);
    }
  }

  void set(int row, real value) const { store(value, first_ + row * stride_, used_); }

  real k[SCALARS];

 private:
  int used_;
  std::ptrdiff_t stride_;
  float* first_;
};

/// Each lane's instance and position, for the operands that cannot be had with one load.
struct Place {
  HWY_INLINE Place(const Layout& layout, int tile, std::ptrdiff_t offset, int lane)
      : instance(std::min(tile * layout.interleave + (layout.interleave > 1 ? lane : 0), layout.instances - 1)),
        position(
            std::min(static_cast<int>(layout.interleave > 1 ? offset / lanes : offset + lane), layout.length - 1)) {}

  int instance;
  int position;
};

/// From the element of the group's first member on, in the members' order.
HWY_INLINE float total_of_group(const Map& map, int group, const float* member) {
  float total = 0;
  for (int i = 0, lane = group * map.group % map.interleave; i < map.group; ++i) {
    total += *member;
    member += member_step(map, lane);
    lane = lane + 1 == map.interleave ? 0 : lane + 1;
  }
  return total;
}

template <void (*rule)(Element*, const real*), int reads, int writes, int wants>
void map_elements(const Map& map, const Operands& operands, int tile, int first, int end) {
  const Layout layout = map.layout;
  const Scalars scalars(map, operands, tile);
  const std::ptrdiff_t start = std::ptrdiff_t{first} * layout.interleave;
  std::array<float*, VECTORS> vectors{};
  for (int v = 0; v < VECTORS; ++v) {
    if (((reads | writes) >> v & 1) == 0) continue;
    vectors[v] = static_cast<float*>(operands.vectors[v]) + element_at(layout, tile * layout.interleave, first);
  }
  const float* const mask =
      map.masked != 0 ? static_cast<const float*>(operands.mask) + element_at(layout, tile * layout.interleave, first)
                      : nullptr;
  std::array<const float*, lanes> leaders{};
  for (int lane = 0; map.group > 0 && lane < lanes; ++lane) {
    const int group = Place(layout, tile, 0, lane).instance / map.span;
    const float* const leader =
        static_cast<const float*>(operands.scalars) + std::ptrdiff_t{LEADER} * map.stride + group;
    const int member = map.leads != 0 ? static_cast<int>(*leader) : 0;
    const Layout other{0, layout.length, map.interleave, 0};
    leaders[lane] =
        static_cast<const float*>(operands.vectors.back()) + element_at(other, group * map.group + member, 0);
  }
  std::optional<Noise> noise;
  if constexpr (WANTS_ANY_NOISE(wants))
    noise.emplace(map, wants, tile, static_cast<int>(hn::GetLane(scalars.k[CLOCK])), first);

  Element element;
  std::ranges::fill(element.v, lit(0));
  std::ranges::fill(element.sum, lit(0));
  by_vectors(std::ptrdiff_t{end - first} * layout.interleave, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
    UNROLL_FULLY for (int v = 0; v < VECTORS; ++v) {
      if ((reads >> v & 1) != 0 && (v < VECTORS - 1 || map.group == 0)) element.v[v] = load(vectors[v] + i, count);
    }
    float picked[2][lanes];
    if (reads >> (VECTORS - 1) != 0 && map.group > 0) {
      for (int lane = 0; lane < lanes; ++lane) {
        const Place place(layout, tile, start + i, lane);
        const float* const member = leaders[lane] + std::ptrdiff_t{place.position} * map.interleave;
        picked[0][lane] = wants == WANTS_TOTAL ? total_of_group(map, place.instance, member) : *member;
      }
      element.v[VECTORS - 1] = load(picked[0]);
    }
    if constexpr (WANTS_ANY_NOISE(wants)) {
      noise->draw(i, picked);
      element.noise[0] = load(picked[0]);
      element.noise[1] = load(picked[1]);
    }
    if (mask != nullptr) element.v[1] = choose(same(load(mask + i, count), lit(0)), element.v[1], lit(0));
    rule(&element, scalars.k);
    if ((writes & 1) != 0 && mask != nullptr)
      element.v[0] = choose(same(load(mask + i, count), lit(0)), element.v[0], load(vectors[0] + i, count));
    UNROLL_FULLY for (int v = 0; v < VECTORS; ++v) {
      if ((writes >> v & 1) != 0) store(element.v[v], vectors[v] + i, count);
    }
  });
  for (int i = 0; map.sums != none && i < SUMS; ++i) {
    scalars.set(map.sums + i, layout.interleave > 1 ? element.sum[i] : hn::SumOfLanes(floats, element.sum[i]));
  }
}

template <void (*rule)(real*)>
void map_instances(const Map& map, const Operands& operands, int tile) {
  Scalars scalars(map, operands, tile);
  rule(scalars.k);
  for (int row = 0; row < map.scalars; ++row) scalars.set(row, scalars.k[row]);
}

#define FASCICLE_AS_ELEMENT_CASE(name, reads, writes, wants) \
  case name##_rule: return map_elements<name, (reads), (writes), (wants)>(map, operands, tile, first, end);
#define FASCICLE_AS_INSTANCE_CASE(name) \
  case name##_rule: return map_instances<name>(map, operands, tile);

void run_map(const Map& map, const Operands& operands, int tile, int first, int end) {
  switch (map.rule) {
    FASCICLE_ELEMENT_RULES(FASCICLE_AS_ELEMENT_CASE)
    FASCICLE_INSTANCE_RULES(FASCICLE_AS_INSTANCE_CASE)
    default: return;
  }
}
