fascicle_part(analysis
  SOURCES class_metrics.cpp log_loss.cpp metrics.cpp network_kinds.cpp rows.cpp score.cpp trivial_predictor.cpp
  USES formats)
