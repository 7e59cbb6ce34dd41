fascicle_part(analysis
  SOURCES class_metrics.cpp log_loss.cpp metrics.cpp network_kinds.cpp quartiles.cpp rows.cpp score.cpp
    trivial_predictor.cpp
    campaign.cpp data_measure.cpp fault_numbering.cpp fault_runner.cpp fault_sites.cpp fault_tail.cpp inquiry.cpp
  USES engine formats
  LINKS OpenMP::OpenMP_CXX)
