fascicle_part(topologies SOURCES layered.cpp USES engine)
