// The driver calls that the kit makes, on the CPU. SOURCES is this folder, and BUILT one for kernels.
#include <cuda.h>
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

struct Index { unsigned x, y, z; };
struct CUctx_st {};
struct CUmod_st { std::string source; };
struct CUfunc_st { void (*run)(Index, Index, void**); std::vector<size_t> sizes; };
struct CUgraphNode_st { CUgraphNodeType type; std::function<void()> run; CUDA_MEMCPY3D copy; };
struct CUgraph_st { std::vector<CUgraphNode> nodes; bool is_body; };
struct CUgraphExec_st { CUgraph_st graph; };
struct CUevent_st { CUstream stream; CUgraph capture; };
struct CUstream_st { std::vector<std::function<void()>> pending; CUgraph capture; CUgraphNode last; bool invalidated; };

static std::recursive_mutex everything;
static CUctx_st primary;
static std::set<CUstream> blocking_streams;
static CUresult fatal = CUDA_SUCCESS;
static thread_local std::vector<CUcontext> contexts;
static thread_local std::set<CUstream> captures;
static thread_local sigjmp_buf* in_kernel;

#define REQUIRE(condition, error) if (!(condition)) return CUDA_ERROR_##error
#define IN_CONTEXT \
  std::lock_guard<std::recursive_mutex> lock(everything); \
  if (fatal) return fatal; \
  REQUIRE(!contexts.empty() && contexts.back() == &primary, INVALID_CONTEXT)
static thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
// A call that is unsafe during a capture invalidates those of its thread, unless the thread is relaxed.
#define OUTSIDE_CAPTURE \
  bool relaxed = thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED; \
  for (CUstream capturing : captures) capturing->invalidated |= !relaxed; \
  REQUIRE(relaxed || captures.empty(), STREAM_CAPTURE_UNSUPPORTED)

static void drain(CUstream stream) {
  for (auto& work : stream->pending) if (!fatal) work();
  stream->pending.clear();
}

static CUresult enqueue(CUstream stream, CUgraphNodeType type, std::function<void()> run, CUDA_MEMCPY3D copy = {}) {
  IN_CONTEXT;
  if (!stream) {
    for (CUstream earlier : blocking_streams) drain(earlier);
    return run(), CUDA_SUCCESS;
  }
  REQUIRE(!stream->invalidated, STREAM_CAPTURE_INVALIDATED);
  if (stream->capture) stream->capture->nodes.push_back(stream->last = new CUgraphNode_st{type, run, copy});
  else stream->pending.push_back(run);
  return CUDA_SUCCESS;
}

static void run(const CUgraph_st& graph) {
  for (CUgraphNode node : graph.nodes) if (!fatal) node->run();
}

static void on_signal(int number) {
  if (in_kernel) siglongjmp(*in_kernel, number);
  signal(number, SIG_DFL);
}

// ---- Devices and contexts ----

CUresult cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { return *context = &primary, CUDA_SUCCESS; }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) { return std::swap(*mode, thread_mode), CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) { return contexts.push_back(context), CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) { return *text = "on the stand-in", CUDA_SUCCESS; }

CUresult cuInit(unsigned) {
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  REQUIRE(!visible || *visible, NO_DEVICE);
  signal(SIGSEGV, on_signal), signal(SIGBUS, on_signal), signal(SIGILL, on_signal);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  return *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0, CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  return *name = strdup(("CUDA_ERROR_" + std::to_string(error)).c_str()), CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  REQUIRE(!contexts.empty(), INVALID_CONTEXT);
  return *context = contexts.back(), contexts.pop_back(), CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext* context) { return *context = contexts.empty() ? nullptr : contexts.back(), CUDA_SUCCESS; }

// Only the first stream that cudarc makes asks for this, when there is nothing to wait for.
CUresult cuCtxSynchronize() {
  IN_CONTEXT;
  OUTSIDE_CAPTURE;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (!contexts.empty()) contexts.pop_back();
  return cuCtxPushCurrent(context);
}

// ---- Streams ----

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  IN_CONTEXT;
  *stream = new CUstream_st{};
  if (flags == CU_STREAM_DEFAULT) blocking_streams.insert(*stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  IN_CONTEXT;
  OUTSIDE_CAPTURE;
  return drain(stream), fatal;
}

CUresult cuStreamDestroy(CUstream stream) {
  IN_CONTEXT;
  drain(stream), blocking_streams.erase(stream);
  return delete stream, CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned) { return *event = new CUevent_st{}, CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent event) { return delete event, CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent event, CUstream stream) { return *event = {stream, stream->capture}, CUDA_SUCCESS; }

// A stream that waits for a capturing one joins its capture, until that one waits for it in turn.
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  IN_CONTEXT;
  REQUIRE(event->capture || !stream->capture, STREAM_CAPTURE_ISOLATION);
  if (!event->capture) drain(event->stream);
  else if (stream->capture) event->stream->capture = nullptr;
  else stream->capture = event->capture;
  if (event->capture) stream->last = event->stream->last;
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return enqueue(stream, CU_GRAPH_NODE_TYPE_HOST, [=] { function(data); });
}

// ---- Memory. It starts as garbage, and is freed at once, without waiting for any work. ----

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  IN_CONTEXT;
  OUTSIDE_CAPTURE;
  REQUIRE(bytes > 0, INVALID_VALUE);
  void* memory = aligned_alloc(256, (bytes + 255) / 256 * 256);
  REQUIRE(memory, OUT_OF_MEMORY);
  return *address = CUdeviceptr(memset(memory, 0xCD, bytes)), CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  IN_CONTEXT;
  OUTSIDE_CAPTURE;
  return free((void*)address), CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  *address = CUdeviceptr(malloc(bytes));
  return enqueue(stream, CU_GRAPH_NODE_TYPE_MEM_ALLOC, [] {});
}

CUresult cuMemFreeAsync(CUdeviceptr, CUstream stream) { return enqueue(stream, CU_GRAPH_NODE_TYPE_MEM_FREE, [] {}); }

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return enqueue(stream, CU_GRAPH_NODE_TYPE_MEMSET, [=] { memset((void*)to, value, count); });
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return enqueue(stream, CU_GRAPH_NODE_TYPE_MEMSET, [=] { std::fill_n((unsigned*)to, count, value); });
}

static CUresult copy(void* to, CUmemorytype to_type, const void* from, CUmemorytype from_type, size_t bytes, CUstream stream) {
  CUDA_MEMCPY3D ends = {};
  ends.dstMemoryType = to_type, ends.srcMemoryType = from_type;
  return enqueue(stream, CU_GRAPH_NODE_TYPE_MEMCPY, [=] { memcpy(to, from, bytes); }, ends);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy((void*)to, CU_MEMORYTYPE_DEVICE, (void*)from, CU_MEMORYTYPE_DEVICE, bytes, stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy((void*)to, CU_MEMORYTYPE_DEVICE, from, CU_MEMORYTYPE_HOST, bytes, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(to, CU_MEMORYTYPE_HOST, (void*)from, CU_MEMORYTYPE_DEVICE, bytes, stream);
}

// ---- Kernels ----

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  IN_CONTEXT;
  return *module = new CUmod_st{(const char*)image}, CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) { return delete module, CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* entry) {
  REQUIRE(!contexts.empty(), INVALID_CONTEXT);
  std::string built = BUILT "/" + std::to_string(std::hash<std::string>()(module->source + entry));
  std::string draft = built + "." + std::to_string(gettid());
  if (access(built.c_str(), F_OK) != 0) {
    std::ofstream(draft + ".cu") << module->source;
    std::string compile =
        "c++ -std=c++17 -O2 -w -shared -fPIC -ffp-contract=off -fno-strict-aliasing -fsanitize=undefined,float-cast-overflow "
        "-fsanitize-undefined-trap-on-error -x c++ '" SOURCES "/kernel.h' -DSCR_ENTRY=" + std::string(entry) +
        " -DSCR_SOURCE='\"" + draft + ".cu\"' -o '" + draft + "'";
    REQUIRE(system(compile.c_str()) == 0 && rename(draft.c_str(), built.c_str()) == 0, INVALID_IMAGE);
  }
  void* library = dlopen(built.c_str(), RTLD_NOW);
  REQUIRE(library, INVALID_IMAGE);
  size_t sizes[80];
  unsigned count = ((unsigned (*)(size_t*))dlsym(library, "stand_in_sizes"))(sizes);
  *function = new CUfunc_st{(void (*)(Index, Index, void**))dlsym(library, "stand_in_run"), {sizes, sizes + count}};
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned, CUstream stream, void** parameters, void**) {
  REQUIRE(gx && gy && gz && bx && by && bz && bx * by * bz <= 1024, INVALID_VALUE);
  std::vector<std::string> values;
  for (size_t size : function->sizes) values.emplace_back((const char*)*parameters++, size);
  return enqueue(stream, CU_GRAPH_NODE_TYPE_KERNEL, [=] {
    std::vector<void*> pointers;
    for (auto& value : values) pointers.push_back((void*)value.data());
    sigjmp_buf landing;
    in_kernel = &landing;
    if (int number = sigsetjmp(landing, 1)) fatal = number == SIGILL ? CUDA_ERROR_ILLEGAL_INSTRUCTION : CUDA_ERROR_ILLEGAL_ADDRESS;
    else function->run({gx, gy, gz}, {bx, by, bz}, pointers.data());
    in_kernel = nullptr;
  });
}

// ---- Graphs ----

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode*, const CUgraphEdgeData*, size_t,
                                     CUstreamCaptureMode mode) {
  IN_CONTEXT;
  REQUIRE(!stream->capture, ILLEGAL_STATE);
  REQUIRE(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, NOT_SUPPORTED);
  return stream->capture = graph, stream->last = nullptr, captures.insert(stream), CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return cuStreamBeginCaptureToGraph(stream, new CUgraph_st{}, nullptr, nullptr, 0, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  IN_CONTEXT;
  REQUIRE(captures.erase(stream), STREAM_CAPTURE_WRONG_THREAD);
  *graph = stream->invalidated ? nullptr : stream->capture;
  stream->capture = nullptr, stream->invalidated = false;
  return *graph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  IN_CONTEXT;
  return *status = CUstreamCaptureStatus(!!stream->capture + stream->invalidated), CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t*, CUgraph* graph,
                                const CUgraphNode** nodes, const CUgraphEdgeData** edges, size_t* count) {
  *graph = stream->capture, *nodes = &stream->last, *edges = nullptr, *count = !!stream->last;
  return cuStreamIsCapturing(stream, status);
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* nodes, const CUgraphEdgeData*, size_t count, unsigned flags) {
  REQUIRE(count == 1 && flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES, NOT_SUPPORTED);
  return stream->last = *nodes, CUDA_SUCCESS;
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph graph, CUcontext context, unsigned value, unsigned) {
  REQUIRE(graph && context == &primary, INVALID_VALUE);
  return *handle = CUgraphConditionalHandle(new unsigned(value)), CUDA_SUCCESS;
}

// Graphs here are chains, so a node must follow the last.
CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, const CUgraphEdgeData*, size_t count,
                        CUgraphNodeParams* params) {
  auto& conditional = params->conditional;
  REQUIRE(count == 1 && *after == graph->nodes.back() && params->type == CU_GRAPH_NODE_TYPE_CONDITIONAL, NOT_SUPPORTED);
  REQUIRE(conditional.type == CU_GRAPH_COND_TYPE_IF && conditional.size == 1 && conditional.ctx == &primary && !params->reserved2, INVALID_VALUE);
  CUgraph body = new CUgraph_st{{}, true};
  conditional.phGraph_out = new CUgraph(body);
  unsigned* condition = (unsigned*)conditional.handle;
  graph->nodes.push_back(*node = new CUgraphNode_st{params->type, [=] { if (*condition) run(*body); }, {}});
  return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  if (nodes) std::copy_n(graph->nodes.begin(), *count, nodes);
  return *count = graph->nodes.size(), CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) { return *type = node->type, CUDA_SUCCESS; }
CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* copy) { return *copy = node->copy, CUDA_SUCCESS; }

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  IN_CONTEXT;
  return *executable = new CUgraphExec_st{*graph}, CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  REQUIRE(!stream->capture, STREAM_CAPTURE_UNSUPPORTED);
  return enqueue(stream, CU_GRAPH_NODE_TYPE_GRAPH, [=] { run(executable->graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  OUTSIDE_CAPTURE;
  return delete executable, CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  REQUIRE(!graph->is_body, INVALID_VALUE);
  return delete graph, CUDA_SUCCESS;
}
