# Members of the engine's public classes that call formats/, which itself uses the engine.
fascicle_part(api SOURCES batch_save.cpp USES engine)
