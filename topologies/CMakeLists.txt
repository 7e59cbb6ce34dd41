fascicle_part(topologies SOURCES layered.cpp unsupervised.cpp USES engine)
