# The public calls that need both the engine and formats/, which itself uses the engine.
fascicle_part(api
  SOURCES batch_save.cpp checkpoint.cpp checkpoint_file.cpp record.cpp environments.cpp evolve_checkpoint.cpp
    search_files.cpp
  USES devices engine formats train)
