/* Makes plugins of environments that are written for one env. */

/** An `ScrSpaces` of an array of `ScrSpace`. */
#define SCR_SPACES(array) {(array), SCR_LEN(array)}

/* Private: fills in the plugin of `SCR_ENV_PLUGIN`. */
static inline void scr_env_plugin(ScrPlugin *plugin, const char *name, const ScrEnv *env, ScrSite site) {
  plugin->size = sizeof *plugin;
  plugin->kind = SCR_COMPONENT;
  plugin->flags = SCR_FROM_ENV;
  plugin->name = name;
  plugin->env = env;
  plugin->env_size = sizeof *env;
  plugin->env_site = site;
}

/** Makes a plugin called `name` of an `ScrEnv`. */
#define SCR_ENV_PLUGIN(name, env)                                  \
  static ScrPlugin scr_plugin_##name;                              \
  __attribute__((constructor)) static void scr_make_##name(void) { \
    scr_env_plugin(&scr_plugin_##name, #name, (env), SCR_HERE);    \
  }

/** The address of the plugin that `SCR_ENV_PLUGIN` made under this name, for `SCR_EXPORT_PLUGINS`. */
#define SCR_ENV(name) (&scr_plugin_##name)

/** Defines the entry point of a library that holds one environment. */
#define SCR_EXPORT_ENV(name, env) SCR_ENV_PLUGIN(name, env) SCR_EXPORT_PLUGINS(SCR_ENV(name))

#endif
