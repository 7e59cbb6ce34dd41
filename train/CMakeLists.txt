fascicle_part(train SOURCES judge.cpp options.cpp radial.cpp recipes.cpp trainer.cpp workshop.cpp USES engine)
