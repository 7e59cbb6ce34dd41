fascicle_part(topologies
  SOURCES layered.cpp unsupervised.cpp fuzzy.cpp fuzzy_checks.cpp fuzzy_sets.cpp wiring.cpp
  USES engine)
