"""The ctypes binding to llama.cpp: its library, functions, structs and devices."""
