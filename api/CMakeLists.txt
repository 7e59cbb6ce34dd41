# Members of the engine's public classes that call formats/, which itself uses the engine. Only the public API is used.
fascicle_part(api SOURCES batch_save.cpp)
