fascicle_part(train
  SOURCES judge.cpp options.cpp pretrain.cpp starts.cpp unsupervised.cpp recipes.cpp trainer.cpp workshop.cpp
  USES engine)
