// NVRTC's API on top of the host's compiler.
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "machine.h"

namespace stand_in {
namespace {

struct Program {
  std::string source;
  std::string log = {};
  std::string cubin = {};
};

std::string contents_of(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

int give_size(const std::string& text, std::size_t* size) {
  *size = text.size();
  return 0;
}

int give_bytes(const std::string& text, char* bytes) {
  text.copy(bytes, text.size());
  return 0;
}

}  // namespace

extern "C" {

const char* nvrtcGetErrorString(int /*status*/) { return "the host's compiler failed"; }

/// No real NVRTC has this version, so the two never share an entry of the kernel cache.
int nvrtcVersion(int* major, int* minor) {
  *major = 0;
  *minor = static_cast<int>(std::hash<std::string>()(contents_of(STAND_IN_DEVICE_HEADER)) >> 40);
  return 0;
}

int nvrtcGetNumSupportedArchs(int* count) {
  *count = 1;
  return 0;
}
int nvrtcGetSupportedArchs(int* capabilities) {
  *capabilities = 90;
  return 0;
}

int nvrtcCreateProgram(Program** program, const char* source, const char* /*name*/, int /*header_count*/,
                       const void* /*headers*/, const void* /*header_names*/) {
  *program = new Program{source};
  return 0;
}
int nvrtcDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

int nvrtcCompileProgram(Program* program, int /*option_count*/, const char* const* /*options*/) {
  std::string folder = std::filesystem::temp_directory_path() / "weft-stand-in-XXXXXX";
  require(mkdtemp(folder.data()) != nullptr, "cannot make a folder");
  std::ofstream(folder + "/kernel.cpp") << program->source << "\nSTAND_IN_EXPORT\n";
  // A misaligned access traps, as it does on a GPU.
  const std::string command = "cd '" + folder +
                              "' && " STAND_IN_COMPILER " -include '" STAND_IN_DEVICE_HEADER
                              "' -std=c++20 -w -shared -fPIC -fno-exceptions -ffp-contract=off -fsanitize=alignment"
                              " -fsanitize-undefined-trap-on-error kernel.cpp -o kernel.so 2>log";
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  program->log = contents_of(folder + "/log");
  const std::string library = contents_of(folder + "/kernel.so");
  const std::size_t bytes = library.size();
  program->cubin = std::string(reinterpret_cast<const char*>(&bytes), sizeof bytes) + library;
  std::filesystem::remove_all(folder);
  return status;
}

int nvrtcGetProgramLogSize(const Program* program, std::size_t* size) { return give_size(program->log, size); }
int nvrtcGetProgramLog(const Program* program, char* log) { return give_bytes(program->log, log); }
int nvrtcGetCUBINSize(const Program* program, std::size_t* size) { return give_size(program->cubin, size); }
int nvrtcGetCUBIN(const Program* program, char* cubin) { return give_bytes(program->cubin, cubin); }
int nvrtcGetPTXSize(const Program* /*program*/, std::size_t* size) { return give_size("", size); }
int nvrtcGetPTX(const Program* /*program*/, char* /*ptx*/) { return 0; }

}  // extern "C"

}  // namespace stand_in
