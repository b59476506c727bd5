#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "actors/cluster/config/settings.hpp"
#include "actors/runtime/actor.hpp"

/// Makes `Class`, an `Actor`, the type `name` in cluster files. Its constructor takes the `const Settings&`
/// of its table there, or nothing. It should only read them, since `reprise check` constructs it too.
#define REPRISE_ACTOR(name, Class) REPRISE_REGISTER(::reprise::actor_types(), name, Class, __LINE__)

/// Makes `Class`, a `RoutingPolicy`, the router's `policy` `name`. It is constructed as an actor is, from the
/// router's table.
#define REPRISE_ROUTING_POLICY(name, Class) \
  REPRISE_REGISTER(::reprise::routing_policies(), name, Class, __LINE__)

#define REPRISE_REGISTER(catalogue, name, Class, line) REPRISE_REGISTER_AT(catalogue, name, Class, line)
#define REPRISE_REGISTER_AT(catalogue, name, Class, line)        \
  [[maybe_unused]] static const bool reprise_registered_##line = \
      ::reprise::register_class<Class>(catalogue, name)

namespace reprise {

class RoutingPolicy;

/// Factories for a `Base`, by name. It holds every registration, so that a name taken twice can be reported.
template <class Base>
using Catalogue = std::multimap<std::string, std::function<std::unique_ptr<Base>(const Settings&)>>;

Catalogue<Actor>& actor_types() noexcept;
Catalogue<RoutingPolicy>& routing_policies() noexcept;

template <class Class, class Base>
bool register_class(Catalogue<Base>& catalogue, const char* name) noexcept {
  catalogue.emplace(name, [](const Settings& settings) -> std::unique_ptr<Base> {
    if constexpr (std::constructible_from<Class, const Settings&>) {
      return std::make_unique<Class>(settings);
    } else {
      return std::make_unique<Class>();
    }
  });
  return true;
}

/// Loads a shared library, which registers its classes, and keeps it for good. Throws an `Error` if it
/// cannot. Call it before any actor runs.
void load_plugin(const std::filesystem::path& library);

}  // namespace reprise
