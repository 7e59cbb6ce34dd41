fascicle_part(engine
  SOURCES
    expression/builtins.cpp expression/derivative.cpp expression/expression.cpp expression/inliner.cpp
    expression/lexer.cpp expression/parser.cpp
    network/activation.cpp network/fault_numbering.cpp network/faults.cpp network/formula.cpp
    network/network.cpp network/parameter_views.cpp network/resolved_network.cpp network/validate_links.cpp network/window.cpp
    network/world.cpp
    compile/conv_and_tied_blocks.cpp compile/dense_blocks.cpp compile/dependency_graph.cpp compile/plan.cpp
    lower/conjugate_plan.cpp lower/encoder.cpp lower/forward_steps.cpp lower/losses.cpp lower/pass.cpp
    lower/step_builder.cpp lower/episode_pass.cpp
    ir/instructions.cpp ir/placement.cpp ir/program.cpp
    runtime/backend.cpp runtime/fork.cpp runtime/host_memory.cpp runtime/instance_array.cpp runtime/ranking.cpp
    runtime/samples.cpp runtime/scope.cpp runtime/shape.cpp
    batch/batch.cpp batch/batch_init.cpp batch/device_batch.cpp batch/fixed_parameters.cpp batch/initial_weights.cpp
    batch/mixed_batch.cpp batch/episodes.cpp
    reference/activations.cpp reference/batch_calls.cpp reference/forward.cpp reference/gathers.cpp
    reference/interpreter.cpp reference/reference.cpp reference/reverse.cpp reference/wiring.cpp reference/episodes.cpp
    batch/ensemble_mean.cpp
  LINKS OpenMP::OpenMP_CXX)
