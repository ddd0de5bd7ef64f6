// nvcc gives even a file like this a module, which the program registers as it starts.
static_assert(SERIAL > 0, "each copy must differ, or the linker would see one file twice");
