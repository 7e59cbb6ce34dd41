fascicle_part(train
  SOURCES data_checks.cpp judge.cpp neighbours.cpp options.cpp pretrain.cpp starts.cpp unsupervised.cpp recipes.cpp
          search.cpp swarms.cpp trainer.cpp workshop.cpp
  USES engine)
