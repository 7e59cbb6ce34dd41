fascicle_part(topologies
  SOURCES layered.cpp layers.cpp recurrent.cpp unsupervised.cpp fuzzy.cpp fuzzy_checks.cpp fuzzy_sets.cpp wiring.cpp
  USES engine)
