fascicle_part(engine
  SOURCES activation.cpp apart_blocks.cpp backend.cpp batch.cpp batch_start.cpp bundles.cpp conjugate.cpp damage.cpp entries.cpp
          faults.cpp fork.cpp graph.cpp host_memory.cpp mixed_batch.cpp network.cpp numbering.cpp outline.cpp
          pass.cpp placement.cpp plan.cpp population.cpp program.cpp ranking.cpp reference.cpp reference_batch.cpp
          reference_curves.cpp reference_forward.cpp reference_gathers.cpp reference_reverse.cpp reference_wiring.cpp
          samples.cpp scope.cpp shape.cpp
          starting_weights.cpp vectors.cpp window.cpp
  LINKS OpenMP::OpenMP_CXX)
