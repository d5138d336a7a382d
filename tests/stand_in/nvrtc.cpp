// NVRTC itself, except that the cubin of a program is its source. REAL_NVRTC is the library's path.
#include <dlfcn.h>
#include <nvrtc.h>

#include <cstring>
#include <string>
#include <vector>

struct _nvrtcProgram { nvrtcProgram real; std::string source; bool is_named; };

static void* library = dlopen(REAL_NVRTC, RTLD_NOW);
#define REAL(function) ((decltype(&function))dlsym(library, #function))
#define FORWARD(function, Type) \
  nvrtcResult function(nvrtcProgram program, Type out) { return REAL(function)(program->real, out); }

FORWARD(nvrtcGetProgramLogSize, size_t*)
FORWARD(nvrtcGetProgramLog, char*)

nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return REAL(nvrtcGetNumSupportedArchs)(count); }
nvrtcResult nvrtcGetSupportedArchs(int* all) { return REAL(nvrtcGetSupportedArchs)(all); }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name, int count,
                               const char* const* headers, const char* const* names) {
  *program = new _nvrtcProgram{nullptr, source, name != nullptr};
  return REAL(nvrtcCreateProgram)(&(*program)->real, source, name, count, headers, names);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  // Its cache lives in a private part of the real driver.
  std::vector<const char*> all(options, options + count);
  all.push_back("--no-cache");
  return REAL(nvrtcCompileProgram)(program->real, all.size(), all.data());
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  nvrtcResult result = REAL(nvrtcDestroyProgram)(&(*program)->real);
  delete *program;
  return result;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  *size = program->source.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  std::strcpy(cubin, program->source.c_str());
  return NVRTC_SUCCESS;
}

// The kit reads the PTX of its programs, which have names. cudarc loads that of its own.
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
  return program->is_named ? REAL(nvrtcGetPTXSize)(program->real, size) : nvrtcGetCUBINSize(program, size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* ptx) {
  return program->is_named ? REAL(nvrtcGetPTX)(program->real, ptx) : nvrtcGetCUBIN(program, ptx);
}
