/* Conveniences over the ABI. */

/* Structs grow at the end, and 0 is the default of each new field. An initialiser that was written
 * before a field was added is therefore correct, and must not fail a build with -Wextra -Werror. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#ifdef __cplusplus
#define SCR_ENTRY extern "C" __attribute__((visibility("default")))
#else
#define SCR_ENTRY __attribute__((visibility("default")))
#endif

/** The one symbol that a library exports. On failure it calls `host->fail` and returns null. */
SCR_ENTRY const ScrLibrary *scrutineer_entry(const ScrHost *host);

/** The number of elements in an array. */
#define SCR_LEN(array) (sizeof(array) / sizeof *(array))

/** An `ScrNames` of an array of strings. */
#define SCR_NAMES(array) {(array), SCR_LEN(array)}

/** Defines the entry point. Give it the address of each `ScrPlugin`. */
#define SCR_EXPORT_PLUGINS(...)                                       \
  SCR_ENTRY const ScrLibrary *scrutineer_entry(const ScrHost *host) { \
    static const ScrPlugin *const plugins[] = {__VA_ARGS__};          \
    SCR_RETURN_LIBRARY(plugins, NULL, 0);                             \
  }

/** Defines the entry point of a library that brings one domain. Give it the address of the
 * `ScrDomain`, and then the address of each `ScrPlugin`. */
#define SCR_EXPORT_DOMAIN(domain, ...)                                \
  SCR_ENTRY const ScrLibrary *scrutineer_entry(const ScrHost *host) { \
    static const ScrPlugin *const scr_plugins[] = {__VA_ARGS__};      \
    static const ScrDomain *const scr_domains[] = {domain};           \
    SCR_RETURN_LIBRARY(scr_plugins, scr_domains, 1);                  \
  }

/** Defines the entry point of a library that brings several domains. Give it an array of pointers
 * to `ScrPlugin`, and an array of pointers to `ScrDomain`. */
#define SCR_EXPORT_LIBRARY(plugins, domains)                          \
  SCR_ENTRY const ScrLibrary *scrutineer_entry(const ScrHost *host) { \
    SCR_RETURN_LIBRARY(plugins, domains, SCR_LEN(domains));           \
  }

/* Private: the end of the entry point that each `SCR_EXPORT_*` macro defines. */
#define SCR_RETURN_LIBRARY(plugins, domains, domain_count)                                    \
  static const ScrLibrary scr_library = {                                                     \
      SCR_ABI_VERSION, sizeof(ScrLibrary), plugins, SCR_LEN(plugins), domains, domain_count}; \
  (void)host;                                                                                 \
  return &scr_library

/** The type of 2 to 4 numbers side by side. */
#define SCR_VECTOR(scalar, lanes) ((scalar) + 256 * ((lanes) - 1))

static inline ScrSite scr_site(const char *file, uint32_t file_len, uint32_t line) {
  ScrSite site = {file, file_len, line};
  return site;
}

/** The `ScrSite` of the line that uses this macro. */
#define SCR_HERE scr_site(__FILE__, sizeof __FILE__ - 1, __LINE__)

/** Calls a function of `ScrHost` from the line that uses this macro. */
#define SCR_CALL(ctx, function, ...) (ctx)->host->function((ctx), SCR_HERE, __VA_ARGS__)

/** Whether the host has a feature, which is one of `SCR_HAS_*`. */
static inline bool scr_host_has(const ScrHost *host, uint64_t feature) {
  return host->size > offsetof(ScrHost, features) && (host->features & feature) != 0;
}

/** The buffer of seeds. */
#define SCR_SEEDS(ctx) (ctx)->host->seeds((ctx), SCR_HERE)

static inline double scr_param(const ScrContext *ctx, ScrSite site, const char *name) {
  double value = 0;
  ctx->host->param(ctx, site, name, &value);
  return value;
}

/** A static parameter's value, or 0 if the call fails. */
#define SCR_PARAM(ctx, name) scr_param((ctx), SCR_HERE, (name))

/** A buffer as an argument of a launch. */
static inline ScrArg scr_buffer(ScrBuffer buffer) {
  ScrArg arg = {buffer.id, NULL, 0};
  return arg;
}

/** A value as an argument of a launch. */
static inline ScrArg scr_value(ScrType element, const void *value) {
  ScrArg arg = {0, value, element};
  return arg;
}

/** Enqueues a kernel with `threads` threads for each env, and these `ScrArg`s. */
#define SCR_LAUNCH(ctx, kernel, threads, ...)                                               \
  do {                                                                                      \
    const ScrArg scr_args[] = {__VA_ARGS__};                                                \
    const ScrLaunch scr_launch = {sizeof(ScrLaunch), (kernel),  (ctx)->envs, (threads),     \
                                  {0, 0, 0},         {0, 0, 0}, scr_args,    SCR_LEN(scr_args)}; \
    SCR_CALL(ctx, launch, &scr_launch);                                                     \
  } while (0)

/** In a kernel: a `type *` to this env's row of an argument, or to a value. */
#define SCR_ROW(type, run, slot, env) \
  ((type *)(run)->args[slot].data + (env) * (run)->args[slot].row_step)

/** Tells the host why the plugin failed, and gives the status to return. */
static inline ScrStatus scr_fail(const ScrHost *host, const char *cause) {
  host->fail(cause);
  return SCR_FAILED;
}

/** Tells the host why the plugin declines a setting or a file, and gives the status to return. */
static inline ScrStatus scr_refuse(const ScrHost *host, const char *reason) {
  host->fail(reason);
  return SCR_REFUSED;
}
