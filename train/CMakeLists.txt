fascicle_part(train
  SOURCES judge.cpp options.cpp pretrain.cpp starts.cpp unsupervised.cpp recipes.cpp search.cpp swarms.cpp trainer.cpp workshop.cpp
  USES engine)
