add_subdirectory(gpt2)
