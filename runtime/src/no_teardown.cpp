// The library's static objects, LLVM's among them, are never destroyed: the destructor of a host's global, or a thread
// that runs on during the exit, may still compute. The linker sends the library's calls of __cxa_atexit here.
extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
