#include "actors/cluster/plugin.hpp"

#include <dlfcn.h>

namespace reprise {

Catalogue<Actor>& actor_types() noexcept {
  static Catalogue<Actor> catalogue;
  return catalogue;
}

Catalogue<RoutingPolicy>& routing_policies() noexcept {
  static Catalogue<RoutingPolicy> catalogue;
  return catalogue;
}

void load_plugin(const std::filesystem::path& library) {
  // Binding every symbol now finds a plug-in that was built for another version, before it runs.
  if (dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
    throw Error::invalid(dlerror());  // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread
  }
}

}  // namespace reprise
