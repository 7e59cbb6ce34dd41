#pragma once

#include <array>
#include <string_view>

namespace fascicle::formats {

inline constexpr std::string_view fann_neurons_key = "neurons (num_inputs, activation_function, activation_steepness)";
inline constexpr std::string_view fann_connections_key = "connections (connected_to_neuron, weight)";

/// Each is followed by "_in" or "_out". FANN scales v to ((v - mean) / deviation + 1) * factor + new_min.
inline constexpr std::array<std::string_view, 4> fann_scale_keys{"scale_mean", "scale_deviation", "scale_new_min",
                                                                 "scale_factor"};

/// The lines after `network_type`, with FANN's defaults. They steer only its training, but it needs all, in this order.
inline constexpr std::string_view fann_training_lines = R"(learning_momentum=0
training_algorithm=2
train_error_function=1
train_stop_function=0
cascade_output_change_fraction=0.01
quickprop_decay=-0.0001
quickprop_mu=1.75
rprop_increase_factor=1.2
rprop_decrease_factor=0.5
rprop_delta_min=0
rprop_delta_max=50
rprop_delta_zero=0.1
cascade_output_stagnation_epochs=12
cascade_candidate_change_fraction=0.01
cascade_candidate_stagnation_epochs=12
cascade_max_out_epochs=150
cascade_min_out_epochs=50
cascade_max_cand_epochs=150
cascade_min_cand_epochs=50
cascade_num_candidate_groups=2
bit_fail_limit=0.35
cascade_candidate_limit=1000
cascade_weight_multiplier=0.4
cascade_activation_functions_count=10
cascade_activation_functions=3 5 7 8 10 11 14 15 16 17
cascade_activation_steepnesses_count=4
cascade_activation_steepnesses=0.25 0.5 0.75 1)";

}  // namespace fascicle::formats
