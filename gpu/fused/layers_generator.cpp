// Generates the kernel of gpu/kernels/fused_layers.h, which runs one phase of a pass.

#include <fmt/format.h>

#include <algorithm>

#include "gpu/fused/literals.hpp"
#include "gpu/fused/step_writer.hpp"
#include "gpu/fused/tiled_kernel.hpp"
#include "gpu/schedules.hpp"
#include "gpu/unfused/fused_layers.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;

class LayersGenerator final : StepWriter {
 public:
  LayersGenerator(const PassOp& pass_op, const FusedLayers& layers) : StepWriter(pass_op), layers_(layers) {
    sizes_.memory = {placement_.columns + 4, 0, layers.shared_floats};
    sizes_.blocks_per_sm = layers.blocks_per_sm;
    sizes_.warpgroups = layers.warpgroups;
  }

  FusedText text() {
    std::string pairing;
    for (const auto [first, end] : layers_.unpaired)
      pairing += fmt::format("  pair_slots(ctx, {}, {});\n", first, end - first);
    const std::string calls =
        constant_args() +
        fmt::format(
            "DEVICE void pair_other_slots(const ThreadContext* ctx) {{\n{}}}\n"
            "DEVICE LaunchInfo constant_launch_info(LaunchInfo launch_info) {{\n"
            "  launch_info.lanes = LANES;\n  launch_info.shared_slots = {};\n  return launch_info;\n}}\n",
            pairing, layers_.shared_slots) +
        function("forward", layers_.steps) + rules("");
    return {macros() + common_text + fused_layers_text + "\n#line 1 \"generated\"\n" + calls,
            static_cast<std::size_t>(layers_.shared_floats)};
  }

 private:
  std::string dense_call(const Contraction& step) override {
    if (!is_tile_product(step)) return call(step, "run_generic_contraction(ctx, s)");
    return call(step, fmt::format("const FusedLayer layer = {}; run_fused_layer(ctx, s, layer)",
                                  literal(layers_.layers[layer_count_++])));
  }

  [[nodiscard]] std::string barrier_after(const Step& /*step*/) const override { return "  SYNC_THREADS();\n"; }

  const FusedLayers& layers_;
  std::size_t layer_count_ = 0;
};

}  // namespace

FusedText generate(PassOp pass_op, const FusedLayers& layers) {
  pass_op.placement.columns = pass_op.placement.fused_samples;  // the generator describes one thread block
  if (!pass_op.update.empty()) pass_op.update.pop_back();       // the last rule runs in the weight gradients' epilogue
  return LayersGenerator(pass_op, layers).text();
}

}  // namespace fascicle::gpu
