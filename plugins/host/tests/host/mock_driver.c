/* A driver for CUDA 13 with one GPU, which runs nothing and names no error. It aborts where NVIDIA's
 * is known to crash or hang. Each macro can be defined to another value. */
#include <stdint.h>
#include <stdlib.h>

#ifndef INIT_STATUS
#define INIT_STATUS 0
#endif
#ifndef CONTEXT_STATUS
#define CONTEXT_STATUS 0
#endif
#ifndef CONDITION_STATUS
#define CONDITION_STATUS 0
#endif
#ifndef MAJOR_CAPABILITY
#define MAJOR_CAPABILITY 8
#endif

#define GIB ((size_t)1 << 30)
#define FREE_BYTES GIB
#define TOTAL_BYTES (16 * GIB)

enum { OUT_OF_MEMORY = 2, NOT_SUPPORTED = 801, CAPTURE_UNSUPPORTED = 900 };
enum { NOT_CAPTURING, ACTIVE, INVALIDATED };

typedef struct {
  int capture, is_body;
  size_t nodes;
} Stream;

static void *handle = &handle;

#define SUCCEEDS(name) int name() { return 0; }
#define GIVES_A_HANDLE(name) int name(void **out) { *out = handle; return 0; }
SUCCEEDS(cuDeviceGet) SUCCEEDS(cuCtxPushCurrent_v2) SUCCEEDS(cuCtxPopCurrent_v2) SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuThreadExchangeStreamCaptureMode) SUCCEEDS(cuStreamUpdateCaptureDependencies_v2)
SUCCEEDS(cuMemsetD8Async) SUCCEEDS(cuMemHostGetDevicePointer_v2)
GIVES_A_HANDLE(cuModuleLoadDataEx) GIVES_A_HANDLE(cuModuleGetFunction) GIVES_A_HANDLE(cuGraphInstantiateWithFlags)

int cuInit() { return INIT_STATUS; }
int cuDevicePrimaryCtxRetain() { return CONTEXT_STATUS; }
int cuGraphConditionalHandleCreate() { return CONDITION_STATUS; }
/* NVRTC 13 crashes beside a driver that lacks this. */
int cuGetExportTable() { return NOT_SUPPORTED; }

int cuDriverGetVersion(int *version) {
  *version = 13000;
  return 0;
}

int cuDeviceGetCount(int *count) {
  *count = 1;
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute) {
  *value = attribute == 75 ? MAJOR_CAPABILITY : 0;
  return 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes) {
  *address = 256;
  return bytes > FREE_BYTES ? OUT_OF_MEMORY : 0;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
  *free_bytes = FREE_BYTES;
  *total_bytes = TOTAL_BYTES;
  return 0;
}

int cuMemHostAlloc(void **pointer, size_t bytes) {
  *pointer = malloc(bytes);
  return 0;
}

int cuStreamCreate(Stream **stream) {
  *stream = calloc(1, sizeof(Stream));
  return 0;
}

int cuStreamSynchronize(Stream *stream) {
  if (stream->capture == NOT_CAPTURING) return 0;
  stream->capture = INVALIDATED;
  return CAPTURE_UNSUPPORTED;
}

int cuLaunchKernel(void *function, int gx, int gy, int gz, int bx, int by, int bz, int shared, Stream *stream) {
  stream->nodes++;
  return 0;
}

int cuStreamBeginCapture_v2(Stream *stream) {
  *stream = (Stream){.capture = ACTIVE};
  return 0;
}

int cuStreamBeginCaptureToGraph(Stream *stream) {
  *stream = (Stream){.capture = ACTIVE, .is_body = 1};
  return 0;
}

int cuStreamIsCapturing(Stream *stream, int *status) {
  *status = stream->capture;
  return 0;
}

int cuStreamGetCaptureInfo_v3(Stream *stream, int *status, void *id, void *graph, void *after, void *edges, size_t *count) {
  *status = stream->capture;
  *count = stream->nodes;
  return 0;
}

int cuGraphAddNode_v2(void *node, void *graph, void *after, void *edges, size_t count, void **params) {
  enum { BODY_GRAPHS = 4 };
  params[BODY_GRAPHS] = &handle;
  return 0;
}

int cuStreamEndCapture(Stream *stream, void **graph) {
  if (stream->is_body && (stream->capture == INVALIDATED || stream->nodes == 0)) abort();
  stream->capture = NOT_CAPTURING;
  *graph = handle;
  return 0;
}
