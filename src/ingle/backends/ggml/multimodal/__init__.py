"""Image input, through llama.cpp's mtmd."""
